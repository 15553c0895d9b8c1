{{- $database := .Values.database }}
{{- if and (eq $database.mode "sqlite") (not $database.sqlite.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "ai-memory.keptMetadata" (list . "-data") }}
{{ include "ai-memory.claimSpec" $database.sqlite }}
{{- else if eq $database.mode "cloudnativePG" }}
{{- /* Room for every replica, a job, a command, and Postgres's own. */}}
{{- $needed := add (mul (add (include "ai-memory.mostReplicas" .) 2) (include "ai-memory.connections" .)) 20 }}
{{- $postgresql := dict "parameters" (dict "max_connections" (max $needed 200 | toString)) }}
{{- /* So that a failover keeps acknowledged writes. With two instances, the last one goes on alone. */}}
{{- $instances := int $database.cloudnativePG.instances }}
{{- if gt $instances 1 }}
{{- $durability := ternary "required" "preferred" (gt $instances 2) }}
{{- $_ := set $postgresql "synchronous" (dict "method" "any" "number" 1 "dataDurability" $durability) }}
{{- end }}
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
{{ include "ai-memory.keptMetadata" (list . "-db") }}
spec: {{- mergeOverwrite (dict "postgresql" $postgresql) $database.cloudnativePG | toYaml | nindent 2 }}
{{- end }}
