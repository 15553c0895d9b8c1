{{/* A CronJob's name may have 52 characters, and the longest suffix is "-restore". */}}
{{- define "ai-memory.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-ai-memory") (contains "ai-memory" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 44 | trimSuffix "-" -}}
{{- end -}}

{{/* Every pod of the release. */}}
{{- define "ai-memory.selector" -}}
app.kubernetes.io/name: ai-memory
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "ai-memory.daemons" -}}
{{ include "ai-memory.selector" . }}
app.kubernetes.io/component: daemon
{{- end -}}

{{/* Takes the root, the name's suffix, and optionally a dict of labels and annotations. */}}
{{- define "ai-memory.metadata" -}}
{{- $root := first . -}}
{{- $more := index (append . dict) 2 -}}
metadata:
  name: {{ include "ai-memory.name" $root }}{{ index . 1 }}
  namespace: {{ $root.Release.Namespace | quote }}
  labels:
    {{- include "ai-memory.selector" $root | nindent 4 }}
    app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
    app.kubernetes.io/managed-by: {{ $root.Release.Service }}
    {{- with $more.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with $more.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end -}}

{{/* The same, for what must outlive `helm uninstall`. */}}
{{- define "ai-memory.keptMetadata" -}}
{{- include "ai-memory.metadata" (append . (dict "annotations" (dict "helm.sh/resource-policy" "keep"))) -}}
{{- end -}}

{{- define "ai-memory.peerSecret" -}}
{{- .Values.federation.tls.existingSecret | default (print (include "ai-memory.name" .) "-peer-tls") -}}
{{- end -}}

{{- define "ai-memory.mostReplicas" -}}
{{- if .Values.autoscaling.enabled -}}
{{- .Values.autoscaling.maxReplicas -}}
{{- else if kindIs "invalid" .Values.replicas -}}
{{- ternary 1 2 (eq .Values.database.mode "sqlite") -}}
{{- else -}}
{{- .Values.replicas -}}
{{- end -}}
{{- end -}}

{{- /* Postgres allows 100 by default. All replicas, one more during an upgrade, and a job are to fit in 80. */ -}}
{{- define "ai-memory.connections" -}}
{{- if .Values.database.connections -}}
{{- .Values.database.connections -}}
{{- else if eq .Values.database.mode "external" -}}
{{- div 80 (add (include "ai-memory.mostReplicas" .) 2) | min 16 | max 2 -}}
{{- else -}}
16
{{- end -}}
{{- end -}}
