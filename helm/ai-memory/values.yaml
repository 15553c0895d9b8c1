image:
  repository: ""
  tag: "" # By default, the chart's appVersion. May end in @sha256:...
  pullPolicy: IfNotPresent
  pullSecrets: [] # Names

fullnameOverride: ""

database:
  mode: sqlite # Or external, cloudnativePG
  connections: null # To Postgres, from each replica. By default 16, or fewer if all replicas would then need over 80 of an external database's
  sqlite:
    size: 10Gi
    storageClass: ""
    existingClaim: ""
  external: # A Secret that holds the postgres:// URL
    existingSecret: ""
    key: uri
  cloudnativePG: # The Cluster's spec. Any of its fields may be added
    instances: 3
    storage:
      size: 20Gi

replicas: null # By default, 1 on SQLite and 2 on Postgres
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 6
  targetCPUUtilization: 70
disruptionBudget: # Made only if there are several replicas
  enabled: true
  maxUnavailable: 1
shutdown:
  drainSeconds: 10 # How long a stopping pod still takes requests, while its routes are withdrawn
  graceSeconds: 30 # How long running requests then have

# Each is mounted as a file.
secrets:
  siteKey: # Signs the journal. Generated, unless a Secret is named
    existingSecret: ""
    key: site-key
  operatorToken: # Likewise generated
    existingSecret: ""
    key: operator-token
  apiKey: # The fleet key, if you want one
    existingSecret: ""
    key: api-key
  embedApiKey: # For a remote embedder
    existingSecret: ""
    key: embed-api-key

config: {} # config.toml, written as YAML
env: [] # More of the daemon's variables, such as OTEL_EXPORTER_OTLP_ENDPOINT

indexCache: # On SQLite the index lies beside the database, and these do not apply
  persistent: false # A claim for each replica, so that a new pod need not rebuild its index
  size: 10Gi
  storageClass: ""

service:
  type: ClusterIP
  annotations: {}

ingress:
  enabled: false
  className: ""
  host: ""
  annotations:
    nginx.ingress.kubernetes.io/proxy-buffering: "off"
    nginx.ingress.kubernetes.io/proxy-read-timeout: "3600"
    nginx.ingress.kubernetes.io/proxy-body-size: 50m
  tls: # At most one of these
    existingSecret: ""
    issuerRef: {} # cert-manager's, such as {name: public, kind: ClusterIssuer}

federation:
  enabled: false
  host: "" # The name that peers dial
  writes: null # How many sites must have a write. By default, a majority
  peers: [] # As [[federation.peers]]: name, url, pins, share
  tls: # Exactly one of these. Peers pin the certificate, so each renewal needs a new pin there
    existingSecret: ""
    issuerRef: {}
  service:
    type: ClusterIP
    annotations: {}
  ingress: # It must pass TLS through, by the host's name
    enabled: false
    className: ""
    annotations:
      nginx.ingress.kubernetes.io/ssl-passthrough: "true"

networkPolicy:
  enabled: false
  # Each is the `from` of a rule.
  clients: [] # Besides the pods of this namespace
  scrapers: [] # Likewise, for /metrics
  peers: [] # If empty, anywhere: pins decide who is a peer
  egress: [] # Rules besides those for DNS, the CloudNativePG cluster and the peers' ports

backup:
  enabled: false
  schedule: "17 * * * *"
  keep: 48
  deadlineSeconds: 3000
  size: 100Gi
  storageClass: ""
  existingClaim: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}

monitoring:
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  dashboard:
    enabled: false
    labels:
      grafana_dashboard: "1"

resources:
  requests: {cpu: 500m, memory: 1Gi}
  limits: {memory: 3Gi}
podAnnotations: {}

# These hold for the backup and restore jobs too.
podLabels: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {}
tolerations: []
extraVolumes: []
extraVolumeMounts: []
