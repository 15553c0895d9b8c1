# A site is one `job` in one `namespace` (which may be absent), and a replica is one `instance`.
# The `unless` clauses keep a symptom quiet while its cause has an alert. See docs/operations/runbook.md.
groups:
  - name: ai-memory
    rules:
      # The name finds a site that never started, and the history one whose targets have vanished.
      - alert: AiMemoryDown
        expr: |
          group by (namespace, job) (up{job=~"[^/]*ai-memory[^/]*"} or last_over_time(ai_memory_build_info[6h]))
          unless on (namespace, job) ai_memory_build_info
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No replica of {{ $labels.job }} answers."
          runbook: "Read the last log lines of a replica that exited; if none was started, see why."

      - alert: AiMemoryDatabaseDown
        expr: max by (namespace, job) (ai_memory_db_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No replica of {{ $labels.job }} can use its database."
          runbook: "Get /readyz from a replica. Unless it asks for an upgrade, mend the database or the way to it; replicas reconnect by themselves."

      - alert: AiMemoryNotReady
        expr: |
          max by (namespace, job) (ai_memory_ready) == 0
          unless max by (namespace, job) (ai_memory_db_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} runs, but no replica is ready."
          runbook: "Get /readyz from a replica: its answer gives the reason."

      - alert: AiMemoryReplicaOut
        expr: (up == 0 or ai_memory_ready == 0) and on (namespace, job) ai_memory_ready == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} is down or not ready, while others serve."
          runbook: "Get /readyz from that replica and read its log. It is safe to replace."

      - alert: AiMemoryErrors
        expr: |
          sum by (namespace, job) (
            rate(ai_memory_requests_total{operation!="health", code=~"INTERNAL|UNAVAILABLE|TIMEOUT"}[5m])
            or rate(ai_memory_refused_requests_total{code=~"INTERNAL|UNAVAILABLE|TIMEOUT"}[5m])
          ) / sum by (namespace, job) (
            rate(ai_memory_requests_total{operation!="health"}[5m])
            or rate(ai_memory_refused_requests_total{code=~"INTERNAL|UNAVAILABLE|TIMEOUT"}[5m])
          ) > 0.05
          unless max by (namespace, job) (ai_memory_db_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} fails {{ $value | humanizePercentage }} of its requests."
          runbook: "Find the code on the dashboard, and its cause in the log. If an upgrade began it, roll back."

      # Keep the threshold on a bucket's edge: between two, the quantile is a guess.
      - alert: AiMemorySlow
        expr: |
          histogram_quantile(0.95, sum by (namespace, job, operation, le) (
            rate(ai_memory_request_duration_seconds_bucket{operation=~"store|recall|search|list|get"}[5m])
          )) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "At {{ $labels.job }}, 1 in 20 calls of {{ $labels.operation }} takes over 2.5 s."
          runbook: "If commits are slow too, look at the database. If the CPU is at its limit, add replicas."

      - alert: AiMemoryShedding
        expr: sum by (namespace, job) (rate(ai_memory_refused_requests_total{code="OVERLOADED"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} is full, and turns away {{ $value | humanize }} requests a second."
          runbook: "Add replicas, or limit the caller that floods it with `ai-memory quotas set`."

      - alert: AiMemoryPoolExhausted
        expr: |
          avg_over_time(ai_memory_db_connections{state="in_use"}[5m])
          / ignoring (state) ai_memory_db_max_connections > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} has nearly all its database connections in use."
          runbook: "Look for locks and slow queries in the database. If it has room, raise AI_MEMORY_DB_CONNECTIONS."

      # A replay is also how a client learns that a write which timed out has landed.
      - alert: AiMemorySignaturesFailing
        expr: |
          sum by (namespace, job, result) (
            rate(ai_memory_attestations_total{result!~"verified|unsigned|replayed"}[5m])
          ) > 1 / 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} keeps refusing writes whose signature is {{ $labels.result }}."
          runbook: "For stale, check the clocks. Otherwise have the client log in again, or revoke its credential."

      - alert: AiMemoryModelNotReady
        expr: ai_memory_model_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} recalls without its {{ $labels.model }}."
          runbook: "The log gives the cause: supply the model's files, or mend the remote embedder."

      - alert: AiMemoryBacklogGrowing
        expr: |
          max by (namespace, job) (ai_memory_embedding_backlog) > 1000
          and max by (namespace, job) (ai_memory_embedding_backlog)
            >= max by (namespace, job) (ai_memory_embedding_backlog offset 10m)
          unless max by (namespace, job) (ai_memory_model_ready{model="embedder"}) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has {{ $value | humanize }} memories to embed, and is not gaining on them."
          runbook: "Wait if a bulk load is running. Otherwise give the embedder more CPU."

      # The window holds two runs of the rarest job, so one failure is forgiven.
      - alert: AiMemoryJobFailing
        expr: |
          increase(ai_memory_job_runs_total{outcome="failed"}[1h])
          > ignoring (outcome) increase(ai_memory_job_runs_total{outcome="ok"}[1h])
          unless on (namespace, job, instance) ai_memory_db_up == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.job_name }} job mostly fails on {{ $labels.instance }} of {{ $labels.job }}."
          runbook: "Search that replica's log for `the job`, and check that its disk has room."

      - alert: AiMemoryIndexBehind
        expr: ai_memory_follower_lag_entries{follower="index"} > 1000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The index on {{ $labels.instance }} of {{ $labels.job }} is {{ $value | humanize }} entries behind."
          runbook: "Wait if a bulk load is running. Otherwise restart that replica with an empty index folder."

      - alert: AiMemoryQuorumMissed
        expr: |
          sum by (namespace, job) (rate(ai_memory_quorum_writes_total{outcome="missed"}[5m]))
          / sum by (namespace, job) (rate(ai_memory_quorum_writes_total[5m])) > 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the writes at {{ $labels.job }} miss their quorum."
          runbook: "Run `ai-memory federation status` and bring a peer back. Until then, keep this site's disk."

      # A replica that has not called the peer lately still reports it up, so silence counts too.
      # A laptop has no ai_memory_peer_up, and may be away.
      - alert: AiMemoryPeerDown
        expr: |
          (
            max by (namespace, job, peer) (ai_memory_peer_up) == 0
            or time() - max by (namespace, job, peer) (ai_memory_peer_heard_timestamp_seconds) > 300
          )
          and on (namespace, job, peer) ai_memory_peer_up
          unless on (namespace, job) max by (namespace, job) (ai_memory_db_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} cannot reach its peer {{ $labels.peer }}."
          runbook: "Run `ai-memory federation status`, which says whether the network or a pin is at fault."

      - alert: AiMemoryPeerLagging
        expr: |
          time() - max by (namespace, job, peer) (ai_memory_peer_caught_up_timestamp_seconds) > 300
          and time() - max by (namespace, job, peer) (ai_memory_peer_heard_timestamp_seconds) <= 300
          unless max by (namespace, job, peer) (ai_memory_peer_up) == 0
          unless on (namespace, job) max by (namespace, job) (ai_memory_db_up) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} hears from {{ $labels.peer }}, but does not catch up with it."
          runbook: "Wait if the lag in `ai-memory federation status` falls. Otherwise run `ai-memory federation repair`."

      - alert: AiMemoryQuarantine
        expr: max by (namespace, job, peer) (ai_memory_peer_quarantined_records) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanize }} records are held up between {{ $labels.job }} and {{ $labels.peer }}."
          runbook: "Run `ai-memory federation quarantine`, and mend the reason that it gives."
