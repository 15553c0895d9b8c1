{{/*
The part of a pod's spec that the daemon and the jobs share. Takes a dict:
  root           the chart's context
  secrets        the keys of .Values.secrets that it reads
  container      its name, args, resources and volumeMounts, and any env, ports and probes
  volumes        its own
  hasIndexClaim  whether the volume `index` comes from elsewhere
*/}}
{{- define "ai-memory.pod" -}}
{{- $values := .root.Values -}}
{{- $name := include "ai-memory.name" .root -}}
{{- $database := $values.database -}}
{{- $isSqlite := eq $database.mode "sqlite" -}}

{{- $files := dict -}}
{{- range .secrets -}}
  {{- $secret := get $values.secrets . -}}
  {{- if or $secret.existingSecret (has . (list "siteKey" "operatorToken")) -}}
    {{- $source := $secret.existingSecret | default (print $name "-" (kebabcase .)) -}}
    {{- $_ := set $files (kebabcase .) (dict "existingSecret" $source "key" $secret.key) -}}
  {{- end -}}
{{- end -}}
{{- if eq $database.mode "external" -}}
  {{- $_ := set $files "store-url" $database.external -}}
{{- else if not $isSqlite -}}
  {{- $_ := set $files "store-url" (dict "existingSecret" (print $name "-db-app") "key" "uri") -}}
{{- end -}}

serviceAccountName: {{ $name }}
automountServiceAccountToken: false
# A Service named ai-memory-metrics would set AI_MEMORY_METRICS_PORT to a URL.
enableServiceLinks: false
securityContext: {{- toYaml $values.podSecurityContext | nindent 2 }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- with $values.nodeSelector }}
nodeSelector: {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $values.tolerations }}
tolerations: {{- toYaml . | nindent 2 }}
{{- end }}
containers:
  - image: "{{ $values.image.repository }}:{{ $values.image.tag | default .root.Chart.AppVersion }}"
    imagePullPolicy: {{ $values.image.pullPolicy }}
    {{- omit .container "env" "volumeMounts" | toYaml | nindent 4 }}
    terminationMessagePolicy: FallbackToLogsOnError
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    env:
      {{- if $isSqlite }}
      - {name: AI_MEMORY_DB, value: /var/lib/ai-memory/memory.db}
      {{- else }}
      - {name: AI_MEMORY_DB_CONNECTIONS, value: "{{ include "ai-memory.connections" .root }}"}
      - {name: AI_MEMORY_INDEX_DIR, value: /var/cache/ai-memory}
      {{- end }}
      {{- range $file, $_ := $files }}
      - {name: AI_MEMORY_{{ $file | replace "-" "_" | upper }}_FILE, value: /etc/ai-memory/secrets/{{ $file }}}
      {{- end }}
      {{- with .container.env }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
    volumeMounts:
      - {name: tmp, mountPath: /tmp}
      {{- if $isSqlite }}
      - {name: data, mountPath: /var/lib/ai-memory}
      {{- else }}
      - {name: index, mountPath: /var/cache/ai-memory}
      {{- end }}
      {{- if $files }}
      - {name: secrets, mountPath: /etc/ai-memory/secrets, readOnly: true}
      {{- end }}
      {{- concat .container.volumeMounts $values.extraVolumeMounts | toYaml | nindent 6 }}
volumes:
  - {name: tmp, emptyDir: {}}
  {{- if $isSqlite }}
  - name: data
    persistentVolumeClaim:
      claimName: {{ $database.sqlite.existingClaim | default (print $name "-data") | quote }}
  {{- else if not .hasIndexClaim }}
  - {name: index, emptyDir: {sizeLimit: {{ $values.indexCache.size }}}}
  {{- end }}
  {{- with $files }}
  - name: secrets
    projected:
      defaultMode: 288 # 0440, since the daemon refuses a secret that others can read
      sources:
        {{- range $file, $secret := . }}
        - secret:
            name: {{ $secret.existingSecret | quote }}
            items: [{key: {{ $secret.key | quote }}, path: {{ $file }}}]
        {{- end }}
  {{- end }}
  {{- concat .volumes $values.extraVolumes | toYaml | nindent 2 }}
{{- end -}}

{{/* Takes values with a size and a storageClass. */}}
{{- define "ai-memory.claimSpec" -}}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: {{ .size }}
  {{- with .storageClass }}
  storageClassName: {{ . | quote }}
  {{- end }}
{{- end -}}
