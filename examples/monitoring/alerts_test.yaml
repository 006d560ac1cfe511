# promtool test rules alerts_test.yaml
#
# These cases check the labels and the text. incidents_test.go follows whole incidents, step by step.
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

  - name: the pods of one service make one alert that names them, at the worst severity, until it clears
    interval: 1m
    input_series:
      - {series: 'kmon_finding_age_seconds{namespace="shop", job="billing", instance="10.0.0.1:80", pod="billing-a", messaging_consumer_group_name="billing", kmon_finding_code="partition_stalled", kmon_finding_severity="warning", kmon_finding_cause="repeating", messaging_destination_name="orders", messaging_destination_partition_id="0,3"}', values: _ 300 360 420 stale}
      - {series: 'kmon_finding_age_seconds{namespace="shop", job="billing", instance="10.0.0.2:80", messaging_consumer_group_name="billing", kmon_finding_code="partition_stalled", kmon_finding_severity="warning", kmon_finding_cause="not_committing", messaging_destination_name="refunds", messaging_destination_partition_id="7"}', values: _ _ 300 360 stale}
      - {series: 'kmon_finding_age_seconds{namespace="shop", job="billing", instance="10.0.0.2:80", messaging_consumer_group_name="billing", kmon_finding_code="time_lag_exceeded", kmon_finding_severity="critical", kmon_finding_cause="not_committing", kmon_finding_symptom_of="partition_stalled", messaging_destination_name="refunds", messaging_destination_partition_id="7"}', values: _ _ 30 90 stale}
    alert_rule_test:
      - {alertname: KmonFinding, eval_time: 1m, exp_alerts: []}
      - alertname: KmonFinding
        eval_time: 2m
        exp_alerts:
          - exp_labels: {namespace: shop, job: billing, messaging_consumer_group_name: billing, severity: critical, kmon_finding_code: partition_stalled, kmon_finding_severity: critical}
            exp_annotations:
              summary: "billing reports the finding partition_stalled for the group billing: repeating in the topic orders"
              description: |-
                billing-a reports repeating, topic orders, partition 0,3.
                10.0.0.2:80 reports not_committing, topic refunds, partition 7.
                It brings about time_lag_exceeded, topic refunds, partition 7.
                The runbook says what to do, and kmon's page and log in these pods have the details.
              runbook_url: "https://example.com/kmon/docs/findings.md#partition_stalled"
      - {alertname: KmonFindingWidespread, eval_time: 2m, exp_alerts: []}
      - {alertname: KmonFinding, eval_time: 4m, exp_alerts: []}

  - name: the name of a watched group stays text
    interval: 1m
    input_series:
      - {series: 'kmon_finding_age_seconds{job="watch", instance="exporter", kmon_cluster_name="east", messaging_consumer_group_name="a\"} or {{ b", kmon_finding_code="time_lag_exceeded", kmon_finding_severity="critical", kmon_finding_cause="no_members", messaging_destination_name="orders", messaging_destination_partition_id="2"}', values: 0 60}
    alert_rule_test:
      - alertname: KmonFinding
        eval_time: 1m
        exp_alerts:
          - exp_labels: {job: watch, kmon_cluster_name: east, messaging_consumer_group_name: 'a"} or {{ b', severity: critical, kmon_finding_code: time_lag_exceeded, kmon_finding_severity: critical}
            exp_annotations:
              summary: 'watch reports the finding time_lag_exceeded for the group a"} or {{ b in the cluster east: no_members in the topic orders'
              description: |-
                exporter reports no_members, topic orders, partition 2.
                The runbook says what to do, and kmon's page and log in these pods have the details.
              runbook_url: "https://example.com/kmon/docs/findings.md#time_lag_exceeded"

  - name: a fault of Kafka in three services makes one alert, which says where it is
    interval: 1m
    input_series:
      - {series: 'kmon_finding_age_seconds{job="billing", instance="billing", kmon_finding_code="produce_stalled", kmon_finding_severity="critical", kmon_finding_cause="NOT_ENOUGH_REPLICAS", messaging_destination_name="orders", kmon_broker_id="2"}', values: _ 30 90}
      - {series: 'kmon_finding_age_seconds{job="search", instance="search", kmon_finding_code="produce_stalled", kmon_finding_severity="critical", kmon_finding_cause="NOT_ENOUGH_REPLICAS", messaging_destination_name="orders", kmon_broker_id="2"}', values: _ _ 30}
      - {series: 'kmon_finding_age_seconds{job="mail", instance="mail", kmon_finding_code="produce_stalled", kmon_finding_severity="critical", kmon_finding_cause="NOT_ENOUGH_REPLICAS", messaging_destination_name="orders", kmon_broker_id="2"}', values: _ _ 30}
    alert_rule_test:
      - {alertname: KmonFinding, eval_time: 2m, exp_alerts: []}
      - alertname: KmonFindingWidespread
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, kmon_finding_code: produce_stalled, kmon_finding_severity: critical}
            exp_annotations:
              summary: Several services report the finding produce_stalled
              description: |-
                The fault is in Kafka or the network.
                NOT_ENOUGH_REPLICAS, topic orders, broker 2: 3 findings.
                Among the services are: billing mail search
              runbook_url: "https://example.com/kmon/docs/findings.md#produce_stalled"

  - name: a pushed series that lingers after its finding has cleared does not alert
    interval: 1m
    input_series:
      - {series: 'kmon_finding_age_seconds{job="billing", kmon_finding_code="poll_stalled", kmon_finding_severity="warning", kmon_finding_cause="not_polling"}', values: 300 360 _ _}
      - {series: 'kmon_finding_active{job="billing", kmon_finding_code="poll_stalled", kmon_finding_severity="warning"}', values: 1 1 0 0}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="KmonFinding"})', eval_time: 1m, exp_samples: [{labels: "{}", value: 1}]}
      - {expr: 'count(kmon_finding_age_seconds) unless count(ALERTS)', eval_time: 2m, exp_samples: [{labels: "{}", value: 1}]}

  - name: the findings of a watcher, a cluster view and a canary alert, even from a service that exports only their counts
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
              description: &one "The runbook says what to do, and kmon's page and log in these pods have the details."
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
              description: "The fault is in Kafka or the network.\nAmong the services are: billing mail search"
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
