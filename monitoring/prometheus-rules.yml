groups:
  - name: headgate
    rules:
      # The job's name must match your scrape configuration.
      - alert: HeadgateDown
        expr: up{job="headgate"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Prometheus cannot scrape Headgate at {{ $labels.instance }}."
      - alert: HeadgateNoLeader
        expr: max by (job) (headgate_replica_leader) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "No replica that Prometheus can scrape is the leader."
      - alert: HeadgateReplicaDisconnected
        expr: headgate_replica_connected == 0 and on (job) max by (job) (headgate_replica_leader) == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "The replica at {{ $labels.instance }} is disconnected from the leader."
      - alert: HeadgateStorageUnwritable
        expr: headgate_storage_writable == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The database of {{ $labels.instance }} is locked, full or unreachable."
      - alert: HeadgateRecordsDropped
        expr: increase(headgate_records_dropped_total[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has lost call records."
      - alert: HeadgateProviderUnavailable
        expr: max by (job, provider) (headgate_provider_unavailable) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Provider {{ $labels.provider }} has an outage."
      - alert: HeadgateAccountRejected
        expr: >-
          sum by (job, provider) (increase(headgate_calls_total{outcome=~"quota_exhausted|provider_auth_error"}[10m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "Provider {{ $labels.provider }} rejects its stored key, or its quota is exhausted."
      - alert: HeadgateCallsFailing
        expr: >-
          sum by (job, provider) (rate(headgate_calls_total{outcome=~"rate_limited|provider_error|provider_timeout|queue_timeout|queue_full"}[5m]))
          / sum by (job, provider) (rate(headgate_calls_total[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Over 5% of the calls to {{ $labels.provider }} fail."
      - alert: HeadgateQueueLong
        expr: >-
          max by (job, provider) (headgate_call_oldest_wait_seconds > 60 unless headgate_provider_paused == 1)
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Calls to {{ $labels.provider }} wait for over a minute."
      - alert: HeadgateSubjectBlocked
        expr: increase(headgate_subject_blocks_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "A subject at {{ $labels.instance }} was blocked for its failures or its tokens."
