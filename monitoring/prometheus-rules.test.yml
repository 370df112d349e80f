# Each rule has one case in which it fires, and one in which it does not.
rule_files: [prometheus-rules.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="headgate",instance="a"}', values: 0x30 }
    alert_rule_test:
      - alertname: HeadgateDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, job: headgate, instance: a }
            exp_annotations:
              summary: "Prometheus cannot scrape Headgate at a."
  - interval: 1m
    input_series:
      - { series: 'up{job="headgate",instance="a"}', values: 1x30 }
    alert_rule_test:
      - { alertname: HeadgateDown, eval_time: 20m, exp_alerts: [] }
  - interval: 1m
    input_series:
      - { series: 'headgate_storage_writable{job="headgate",instance="a"}', values: 0x30 }
    alert_rule_test:
      - alertname: HeadgateStorageUnwritable
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, job: headgate, instance: a }
            exp_annotations:
              summary: "The database of a is locked, full or unreachable."
  - interval: 1m
    input_series:
      - { series: 'headgate_storage_writable{job="headgate",instance="a"}', values: 1x30 }
    alert_rule_test:
      - { alertname: HeadgateStorageUnwritable, eval_time: 20m, exp_alerts: [] }
  - interval: 1m
    input_series:
      - { series: 'headgate_records_dropped_total{job="headgate",instance="a"}', values: 0+1x30 }
    alert_rule_test:
      - alertname: HeadgateRecordsDropped
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, job: headgate, instance: a }
            exp_annotations:
              summary: "a has lost call records."
  - interval: 1m
    input_series:
      - { series: 'headgate_records_dropped_total{job="headgate",instance="a"}', values: 5x30 }
    alert_rule_test:
      - { alertname: HeadgateRecordsDropped, eval_time: 20m, exp_alerts: [] }
  - interval: 1m
    input_series:
      - {
          series: 'headgate_provider_unavailable{job="headgate",instance="a",provider="p"}',
          values: 1x30,
        }
    alert_rule_test:
      - alertname: HeadgateProviderUnavailable
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, job: headgate, provider: p }
            exp_annotations:
              summary: "Provider p has an outage."
  - interval: 1m
    input_series:
      - {
          series: 'headgate_provider_unavailable{job="headgate",instance="a",provider="p"}',
          values: 0x18 1x12,
        }
    alert_rule_test:
      - { alertname: HeadgateProviderUnavailable, eval_time: 20m, exp_alerts: [] }
  - interval: 1m
    input_series:
      - {
          series: 'headgate_calls_total{job="headgate",instance="a",provider="p",outcome="quota_exhausted"}',
          values: 0+1x30,
        }
    alert_rule_test:
      - alertname: HeadgateAccountRejected
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, job: headgate, provider: p }
            exp_annotations:
              summary: "Provider p rejects its stored key, or its quota is exhausted."
  - interval: 1m
    input_series:
      - {
          series: 'headgate_calls_total{job="headgate",instance="a",provider="p",outcome="quota_exhausted"}',
          values: 3x30,
        }
    alert_rule_test:
      - { alertname: HeadgateAccountRejected, eval_time: 20m, exp_alerts: [] }
  - interval: 1m
    input_series:
      - {
          series: 'headgate_calls_total{job="headgate",instance="a",provider="p",outcome="ok"}',
          values: 0+100x30,
        }
      - {
          series: 'headgate_calls_total{job="headgate",instance="a",provider="p",outcome="rate_limited"}',
          values: 0+6x30,
        }
    alert_rule_test:
      - alertname: HeadgateCallsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, job: headgate, provider: p }
            exp_annotations:
              summary: "Over 5% of the calls to p fail."
  - interval: 1m
    input_series:
      - {
          series: 'headgate_calls_total{job="headgate",instance="a",provider="p",outcome="ok"}',
          values: 0+100x30,
        }
      - {
          series: 'headgate_calls_total{job="headgate",instance="a",provider="p",outcome="rate_limited"}',
          values: 0+5x30,
        }
    alert_rule_test:
      - { alertname: HeadgateCallsFailing, eval_time: 20m, exp_alerts: [] }
  - interval: 1m
    input_series:
      - {
          series: 'headgate_call_oldest_wait_seconds{job="headgate",instance="a",provider="p"}',
          values: 90x30,
        }
      - {
          series: 'headgate_provider_paused{job="headgate",instance="a",provider="p"}',
          values: 0x30,
        }
    alert_rule_test:
      - alertname: HeadgateQueueLong
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, job: headgate, provider: p }
            exp_annotations:
              summary: "Calls to p wait for over a minute."
  - interval: 1m
    input_series:
      - {
          series: 'headgate_call_oldest_wait_seconds{job="headgate",instance="a",provider="p"}',
          values: 90x30,
        }
      - {
          series: 'headgate_provider_paused{job="headgate",instance="a",provider="p"}',
          values: 1x30,
        }
    alert_rule_test:
      - { alertname: HeadgateQueueLong, eval_time: 20m, exp_alerts: [] }
  - interval: 1m
    input_series:
      - { series: 'headgate_subject_blocks_total{job="headgate",instance="a"}', values: 0x15 1x15 }
    alert_rule_test:
      - alertname: HeadgateSubjectBlocked
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, job: headgate, instance: a }
            exp_annotations:
              summary: "A subject at a was blocked for its failures or its tokens."
  - interval: 1m
    input_series:
      - { series: 'headgate_subject_blocks_total{job="headgate",instance="a"}', values: 0 1x30 }
    alert_rule_test:
      - { alertname: HeadgateSubjectBlocked, eval_time: 20m, exp_alerts: [] }
  - interval: 1m
    input_series:
      - { series: 'headgate_replica_leader{job="headgate",instance="a"}', values: 0x30 }
      - { series: 'headgate_replica_leader{job="headgate",instance="b"}', values: 0x30 }
      - { series: 'headgate_replica_connected{job="headgate",instance="b"}', values: 0x30 }
    alert_rule_test:
      - alertname: HeadgateNoLeader
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, job: headgate }
            exp_annotations:
              summary: "No replica that Prometheus can scrape is the leader."
      - { alertname: HeadgateReplicaDisconnected, eval_time: 20m, exp_alerts: [] }
  - interval: 1m
    input_series:
      - { series: 'headgate_replica_leader{job="headgate",instance="a"}', values: 1x30 }
      - { series: 'headgate_replica_leader{job="headgate",instance="b"}', values: 0x30 }
      - { series: 'headgate_replica_connected{job="headgate",instance="a"}', values: 1x30 }
      - { series: 'headgate_replica_connected{job="headgate",instance="b"}', values: 0x30 }
    alert_rule_test:
      - alertname: HeadgateReplicaDisconnected
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, job: headgate, instance: b }
            exp_annotations:
              summary: "The replica at b is disconnected from the leader."
      - { alertname: HeadgateNoLeader, eval_time: 20m, exp_alerts: [] }
  # A change of leader fires no rule, and resolves none.
  - interval: 1m
    input_series:
      - { series: 'headgate_replica_leader{job="headgate",instance="a"}', values: 1x18 0x11 }
      - { series: 'headgate_replica_leader{job="headgate",instance="b"}', values: 0x19 1x10 }
      - { series: 'headgate_replica_connected{job="headgate",instance="a"}', values: 1x18 0 1x10 }
      - { series: 'headgate_replica_connected{job="headgate",instance="b"}', values: 1x18 0 1x10 }
      - {
          series: 'headgate_provider_unavailable{job="headgate",instance="a",provider="p"}',
          values: 1x19 stale,
        }
      - {
          series: 'headgate_provider_unavailable{job="headgate",instance="b",provider="p"}',
          values: _x20 1x10,
        }
    alert_rule_test:
      - { alertname: HeadgateNoLeader, eval_time: 19m, exp_alerts: [] }
      - { alertname: HeadgateNoLeader, eval_time: 20m, exp_alerts: [] }
      - { alertname: HeadgateReplicaDisconnected, eval_time: 20m, exp_alerts: [] }
      - alertname: HeadgateProviderUnavailable
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, job: headgate, provider: p }
            exp_annotations:
              summary: "Provider p has an outage."
