# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: healthy services and info findings are quiet
    interval: 1m
    input_series:
      - {series: 'kmon_finding_active{job="billing", kmon_finding_code="produce_stalled", kmon_finding_severity="critical"}', values: 0x20}
      - {series: 'kmon_finding_active{job="search", kmon_finding_code="produce_stalled", kmon_finding_severity="critical"}', values: 0x20}
      - {series: 'kmon_finding_active{job="mail", kmon_finding_code="produce_stalled", kmon_finding_severity="critical"}', values: 0x20}
      - {series: 'kmon_finding_active{job="mail", kmon_finding_code="partitions_not_multiple", kmon_finding_severity="info"}', values: 1x20}
    promql_expr_test:
      - {expr: "count_over_time(ALERTS[20m])", eval_time: 20m, exp_samples: []}

  - name: the pods and clients of one service make one alert, at the worst severity, until it clears
    interval: 1m
    input_series:
      - {series: 'kmon_finding_active{namespace="shop", job="billing", instance="a", kmon_client_name="kgo", kmon_finding_code="broker_unreachable", kmon_finding_severity="critical"}', values: 0 1 1 1 0}
      - {series: 'kmon_finding_active{namespace="shop", job="billing", instance="a", kmon_client_name="kgo-2", kmon_finding_code="broker_unreachable", kmon_finding_severity="critical"}', values: 0 1 1 1 0}
      - {series: 'kmon_finding_active{namespace="shop", job="billing", instance="b", kmon_client_name="kgo", kmon_finding_code="broker_unreachable", kmon_finding_severity="critical"}', values: 0 0 1 1 0}
      - {series: 'kmon_finding_active{namespace="shop", job="billing", instance="c", kmon_client_name="kgo", kmon_finding_code="broker_unreachable", kmon_finding_severity="warning"}', values: 0 1 1 1 0}
    alert_rule_test:
      - {alertname: KmonFinding, eval_time: 1m, exp_alerts: []}
      - alertname: KmonFinding
        eval_time: 2m
        exp_alerts:
          - exp_labels: {namespace: shop, job: billing, severity: critical, kmon_finding_code: broker_unreachable, kmon_finding_severity: critical}
            exp_annotations:
              summary: billing reports the finding broker_unreachable
              description: "The number of active findings with this code is 3. In the affected pods, kmon's page and log name the cause, the group and the topic."
              runbook_url: "https://example.com/kmon/docs/findings.md#broker_unreachable"
      - {alertname: KmonFindingWidespread, eval_time: 2m, exp_alerts: []}
      - {alertname: KmonFinding, eval_time: 4m, exp_alerts: []}

  - name: an incident that spreads makes one alert, and hides no other code
    interval: 1m
    input_series:
      - {series: 'kmon_finding_active{job="billing", kmon_finding_code="broker_unreachable", kmon_finding_severity="warning"}', values: 0 1 1 1 1}
      - {series: 'kmon_finding_active{job="search", kmon_finding_code="broker_unreachable", kmon_finding_severity="warning"}', values: 0 0 1 1 1}
      - {series: 'kmon_finding_active{job="mail", kmon_finding_code="broker_unreachable", kmon_finding_severity="warning"}', values: 0 0 1 0 0}
      - {series: 'kmon_finding_active{job="mail", kmon_finding_code="broker_unreachable", kmon_finding_severity="critical"}', values: 0 0 0 1 1}
      - {series: 'kmon_finding_active{job="mail", kmon_finding_code="poll_stalled", kmon_finding_severity="warning"}', values: 0 0 0 1 1}
    alert_rule_test:
      - {alertname: KmonFinding, eval_time: 2m, exp_alerts: []}
      - alertname: KmonFindingWidespread
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, kmon_finding_code: broker_unreachable, kmon_finding_severity: warning}
            exp_annotations: &widespread
              summary: Several services report the finding broker_unreachable
              description: "Check first what they share, such as the cluster or the network. The most affected services are: billing mail search"
              runbook_url: "https://example.com/kmon/docs/findings.md#broker_unreachable"
      - alertname: KmonFindingWidespread
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, kmon_finding_code: broker_unreachable, kmon_finding_severity: critical}
            exp_annotations: *widespread
      - alertname: KmonFinding
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: mail, severity: warning, kmon_finding_code: poll_stalled, kmon_finding_severity: warning}
            exp_annotations:
              summary: mail reports the finding poll_stalled
              description: "The number of active findings with this code is 1. In the affected pods, kmon's page and log name the cause, the group and the topic."
              runbook_url: "https://example.com/kmon/docs/findings.md#poll_stalled"

  - name: the findings of a watcher, a cluster view and a canary alert, though they have no client and no series before
    interval: 1m
    input_series:
      - {series: 'kmon_finding_active{job="watch", kmon_finding_code="group_stopped", kmon_finding_severity="critical"}', values: _ 1 1}
      - {series: 'kmon_finding_active{job="watch", kmon_finding_code="group_stalled", kmon_finding_severity="critical"}', values: _ 1 1}
      - {series: 'kmon_finding_active{job="watch", kmon_finding_code="group_falling_behind", kmon_finding_severity="warning"}', values: _ 1 1}
      - {series: 'kmon_finding_active{job="watch", kmon_finding_code="group_rewound", kmon_finding_severity="warning"}', values: _ 1 1}
      - {series: 'kmon_finding_active{job="watch", kmon_finding_code="partition_offline", kmon_finding_severity="critical"}', values: _ 1 1}
      - {series: 'kmon_finding_active{job="watch", kmon_finding_code="under_min_isr", kmon_finding_severity="critical"}', values: _ 1 1}
      - {series: 'kmon_finding_active{job="watch", kmon_finding_code="under_replicated", kmon_finding_severity="warning"}', values: _ 1 1}
      - {series: 'kmon_finding_active{job="watch", kmon_finding_code="broker_down", kmon_finding_severity="warning"}', values: _ 1 1}
      - {series: 'kmon_finding_active{job="watch", kmon_finding_code="controller_missing", kmon_finding_severity="critical"}', values: _ 1 1}
      - {series: 'kmon_finding_active{job="watch", kmon_finding_code="disk_filling", kmon_finding_severity="warning"}', values: _ 1 1}
      - {series: 'kmon_finding_active{job="watch", kmon_finding_code="canary_failing", kmon_finding_severity="critical"}', values: _ 1 1}
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="KmonFinding", severity="critical"}', value: 6}
          - {labels: '{alertname="KmonFinding", severity="warning"}', value: 5}

  - name: each cluster of one service has its own alert and severity, and three clusters are not three services
    interval: 1m
    input_series:
      - {series: 'kmon_finding_active{job="watch", kmon_cluster_name="east", kmon_finding_code="broker_down", kmon_finding_severity="critical"}', values: 0 1 1 1 1}
      - {series: 'kmon_finding_active{job="watch", kmon_cluster_name="west", kmon_finding_code="broker_down", kmon_finding_severity="warning"}', values: 0 1 1 1 1}
      - {series: 'kmon_finding_active{job="watch", kmon_cluster_name="north", kmon_finding_code="broker_down", kmon_finding_severity="warning"}', values: 0 0 1 0 0}
    alert_rule_test:
      - {alertname: KmonFindingWidespread, eval_time: 2m, exp_alerts: []}
      - alertname: KmonFinding
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: watch, severity: critical, kmon_cluster_name: east, kmon_finding_code: broker_down, kmon_finding_severity: critical}
            exp_annotations:
              summary: watch reports the finding broker_down in the cluster east
              description: &one "The number of active findings with this code is 1. In the affected pods, kmon's page and log name the cause, the group and the topic."
              runbook_url: "https://example.com/kmon/docs/findings.md#broker_down"
          - exp_labels: {job: watch, severity: warning, kmon_cluster_name: west, kmon_finding_code: broker_down, kmon_finding_severity: warning}
            exp_annotations:
              summary: watch reports the finding broker_down in the cluster west
              description: *one
              runbook_url: "https://example.com/kmon/docs/findings.md#broker_down"

  - name: an incident that spreads in one cluster hides no other cluster
    interval: 1m
    input_series:
      - {series: 'kmon_finding_active{job="billing", kmon_cluster_name="east", kmon_finding_code="broker_down", kmon_finding_severity="warning"}', values: 0 1 1}
      - {series: 'kmon_finding_active{job="search", kmon_cluster_name="east", kmon_finding_code="broker_down", kmon_finding_severity="warning"}', values: 0 1 1}
      - {series: 'kmon_finding_active{job="mail", kmon_cluster_name="east", kmon_finding_code="broker_down", kmon_finding_severity="warning"}', values: 0 1 1}
      - {series: 'kmon_finding_active{job="watch", kmon_cluster_name="west", kmon_finding_code="broker_down", kmon_finding_severity="warning"}', values: 0 1 1}
    alert_rule_test:
      - alertname: KmonFindingWidespread
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: warning, kmon_cluster_name: east, kmon_finding_code: broker_down, kmon_finding_severity: warning}
            exp_annotations:
              summary: Several services report the finding broker_down in the cluster east
              description: "Check first what they share, such as the cluster or the network. The most affected services are: billing mail search"
              runbook_url: "https://example.com/kmon/docs/findings.md#broker_down"
    promql_expr_test:
      - expr: count by (job, kmon_cluster_name) (ALERTS{alertname="KmonFinding", alertstate="firing"})
        eval_time: 2m
        exp_samples: [{labels: '{job="watch", kmon_cluster_name="west"}', value: 1}]

  - name: a service that falls silent alerts, and one that replaces its pods does not
    interval: 1m
    input_series:
      - {series: 'kmon_finding_active{job="billing", instance="a", kmon_finding_code="produce_stalled", kmon_finding_severity="critical"}', values: 1 1 1 stale}
      - {series: 'kmon_finding_active{job="search", instance="old", kmon_finding_code="produce_stalled", kmon_finding_severity="critical"}', values: 0 0 0 stale}
      - {series: 'kmon_finding_active{job="search", instance="new", kmon_finding_code="produce_stalled", kmon_finding_severity="critical"}', values: _x5 0x70}
    alert_rule_test:
      - {alertname: KmonServiceSilent, eval_time: 12m, exp_alerts: []}
      - alertname: KmonServiceSilent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: billing, severity: warning}
            exp_annotations:
              summary: billing no longer exports kmon's metrics
              runbook_url: "https://example.com/kmon/docs/prometheus.md#kmonservicesilent"
      - {alertname: KmonFinding, eval_time: 15m, exp_alerts: []}
      - {alertname: KmonAbsent, eval_time: 15m, exp_alerts: []}
      - {alertname: KmonServiceSilent, eval_time: 70m, exp_alerts: []}

  - name: the silence of every service is one alert
    interval: 1m
    input_series:
      - {series: 'kmon_finding_active{job="billing", kmon_finding_code="produce_stalled", kmon_finding_severity="critical"}', values: 0 0 stale}
      - {series: 'kmon_finding_active{job="search", kmon_finding_code="produce_stalled", kmon_finding_severity="critical"}', values: 0 0 stale}
    alert_rule_test:
      - {alertname: KmonAbsent, eval_time: 11m, exp_alerts: []}
      - alertname: KmonAbsent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Prometheus has no metrics from kmon, so no finding can raise an alert
              runbook_url: "https://example.com/kmon/docs/prometheus.md#kmonabsent"
    promql_expr_test:
      - {expr: "count(ALERTS)", eval_time: 15m, exp_samples: [{labels: "{}", value: 1}]}
