# Prometheus rules for kmon. docs/prometheus.md explains them.
#
# kmon decides in each process what is wrong, so there are no thresholds here. These
# rules turn what many pods report into one alert for each team that can act on it.
#
# A service is a (namespace, job). Replace https://example.com/kmon with the
# address at which your on-call can read kmon's docs.
#
# The value of each series named *:severity is 1 for a warning and 2 for critical. The
# alerts about findings have no "for", since that would begin again, and leave a gap,
# whenever one alert takes over from another. job:kmon_finding_due:severity waits instead.
groups:
  - name: kmon
    rules:
      # One series for every service that runs kmon, whether or not it has a finding.
      - record: job:kmon_finding_active:count
        expr: count by (namespace, job) (kmon_finding_active)

      # Each code that a service can have, with 0 while it is not active. Only the findings
      # of a Watcher, a cluster view or a canary name a cluster.
      - record: job_code:kmon_finding_active:severity
        expr: |
          2 * group by (namespace, job, kmon_cluster_name, kmon_finding_code) (kmon_finding_active{kmon_finding_severity="critical"} > 0)
          or
          clamp_max(max by (namespace, job, kmon_cluster_name, kmon_finding_code) (kmon_finding_active{kmon_finding_severity=~"warning|critical"}), 1)

      # The findings of each service, without their pods and places.
      - record: job:kmon_finding_age:severity
        expr: |
          2 * group by (namespace, job, kmon_cluster_name, messaging_consumer_group_name, kmon_finding_code, kmon_finding_cause, kmon_finding_symptom_of)
            (kmon_finding_age_seconds{kmon_finding_severity="critical"})
          or
          group by (namespace, job, kmon_cluster_name, messaging_consumer_group_name, kmon_finding_code, kmon_finding_cause, kmon_finding_symptom_of)
            (kmon_finding_age_seconds{kmon_finding_severity="warning"})

      # The same, held against the counts. A pushed series lingers for minutes after its finding
      # has cleared, and a service that does not export the ages must still alert.
      # watched_group keeps the groups of one Watcher from explaining each other. An open
      # transaction is reported once, for all of the groups that it blocks.
      - record: job:kmon_finding:severity
        expr: |
          (
            (
              job:kmon_finding_age:severity{kmon_cluster_name=""}
              or
              job:kmon_finding_age:severity{kmon_finding_symptom_of="blocked_by_transaction"}
              or
              label_replace(
                job:kmon_finding_age:severity{kmon_cluster_name!="", kmon_finding_symptom_of!="blocked_by_transaction"},
                "watched_group", "$1", "messaging_consumer_group_name", "(.*)"
              )
            )
            unless on (namespace, job, kmon_cluster_name, kmon_finding_code) job_code:kmon_finding_active:severity == 0
          )
          or on (namespace, job, kmon_cluster_name, kmon_finding_code) job_code:kmon_finding_active:severity > 0

      # The symptoms whose cause the service reports too. A symptom often clears a moment after
      # its cause, so while one remains, the last minute counts as well.
      - record: job:kmon_finding_symptom:severity
        expr: |
          max_over_time(job:kmon_finding:severity{kmon_finding_symptom_of!=""}[1m])
          and on (namespace, job, kmon_cluster_name, watched_group, kmon_finding_symptom_of)
          label_replace(
            group by (namespace, job, kmon_cluster_name, watched_group, kmon_finding_code) (last_over_time(job:kmon_finding:severity[1m])),
            "kmon_finding_symptom_of", "$1", "kmon_finding_code", "(.*)"
          )
          and on (namespace, job, kmon_cluster_name, watched_group)
          (
            job:kmon_finding:severity
            and on (namespace, job, kmon_cluster_name, messaging_consumer_group_name, kmon_finding_code)
            last_over_time(job:kmon_finding:severity{kmon_finding_symptom_of!=""}[1m])
          )

      # The findings that those symptoms name.
      - record: job:kmon_finding_explaining:severity
        expr: |
          last_over_time(job:kmon_finding:severity[1m])
          and on (namespace, job, kmon_cluster_name, watched_group, kmon_finding_code)
          label_replace(
            group by (namespace, job, kmon_cluster_name, watched_group, kmon_finding_symptom_of) (job:kmon_finding_symptom:severity),
            "kmon_finding_code", "$1", "kmon_finding_symptom_of", "(.*)"
          )

      # The findings that are no symptoms. A cause is critical if a symptom is. The last two
      # clauses leave out what was a symptom a moment ago, and members that wait for a blocked one.
      - record: job:kmon_finding_cause:severity
        expr: |
          (
            clamp_min(job:kmon_finding_explaining:severity, 2)
              and on (namespace, job, kmon_cluster_name, messaging_consumer_group_name) job:kmon_finding_symptom:severity{messaging_consumer_group_name!=""} == 2
            or clamp_min(job:kmon_finding_explaining:severity{messaging_consumer_group_name=""}, 2)
              and on (namespace, job, kmon_cluster_name, kmon_finding_code)
              label_replace(
                group by (namespace, job, kmon_cluster_name, kmon_finding_symptom_of) (job:kmon_finding_symptom:severity == 2),
                "kmon_finding_code", "$1", "kmon_finding_symptom_of", "(.*)"
              )
            or job:kmon_finding_explaining:severity
            or job:kmon_finding:severity
          )
          unless job:kmon_finding_symptom:severity
          unless (
            (job:kmon_finding:severity unless job:kmon_finding:severity offset 1m)
            and on (namespace, job, kmon_cluster_name, messaging_consumer_group_name, kmon_finding_code) job:kmon_finding_symptom:severity
          )
          unless (
            job:kmon_finding:severity{kmon_finding_code="rebalance_slow"}
            and on (namespace, job, messaging_consumer_group_name) job:kmon_finding:severity{kmon_finding_code="rebalance_blocked"}
          )

      # The causes that lie in Kafka or the network. Most of Kafka's errors are about one client's
      # rights or records, so those that are not are listed. For kmon's own words it is the reverse.
      - record: job:kmon_finding_of_kafka:severity
        expr: |
          job:kmon_finding_cause:severity{
            kmon_finding_code=~"broker_unreachable|produce_stalled|produce_rejected|transaction_stalled|join_failing|heartbeat_failing|commit_failing|fetch_failing|log_truncated|broker_down|controller_missing|partition_offline|under_min_isr|under_replicated|disk_filling|canary_failing",
            kmon_finding_cause=~"[a-z_]*|NOT_ENOUGH_REPLICAS|NOT_ENOUGH_REPLICAS_AFTER_APPEND|LEADER_NOT_AVAILABLE|NOT_LEADER_FOR_PARTITION|FENCED_LEADER_EPOCH|UNKNOWN_LEADER_EPOCH|OFFSET_NOT_AVAILABLE|REPLICA_NOT_AVAILABLE|BROKER_NOT_AVAILABLE|LISTENER_NOT_FOUND|COORDINATOR_NOT_AVAILABLE|COORDINATOR_LOAD_IN_PROGRESS|NOT_COORDINATOR|NOT_CONTROLLER|REQUEST_TIMED_OUT|NETWORK_EXCEPTION|KAFKA_STORAGE_ERROR|UNKNOWN_SERVER_ERROR",
            kmon_finding_cause!~"not_sent|sasl_failed|client_error|buffer_full|quota|response_too_large|undecodable_batch|transaction_open|transaction_timeout"
          }

      - record: code:kmon_finding_of_kafka:services
        expr: |
          count by (kmon_cluster_name, kmon_finding_code) (
            group by (namespace, job, kmon_cluster_name, kmon_finding_code) (job:kmon_finding_of_kafka:severity)
          )

      # Three services make a fault widespread. It stays so for 2 min, so that the last ones
      # to recover get no alerts of their own.
      - record: job:kmon_finding_widespread:severity
        expr: |
          job:kmon_finding_of_kafka:severity
          and on (kmon_cluster_name, kmon_finding_code) max_over_time(code:kmon_finding_of_kafka:services[2m]) >= 3

      # The codes that a service has had for a minute, as a cause or as a symptom.
      - record: job:kmon_finding_lasting:present
        expr: |
          group by (namespace, job, kmon_cluster_name, messaging_consumer_group_name, kmon_finding_code) (job:kmon_finding:severity offset 1m)
          and
          group by (namespace, job, kmon_cluster_name, messaging_consumer_group_name, kmon_finding_code) (job:kmon_finding:severity offset 30s)

      # The alerts below that have fired in the last minute.
      - record: job:kmon_alert_recent:present
        expr: |
          group by (namespace, job, kmon_cluster_name, messaging_consumer_group_name, kmon_finding_code) (
            ALERTS{alertname=~"KmonFinding|KmonFindingWidespread"} or last_over_time(ALERTS{alertname=~"KmonFinding|KmonFindingWidespread"}[1m])
          )

      # A cause waits for a minute, which is the time for a deeper one to show and for other services
      # to notice it. It does not wait if a symptom has already lasted that long, or if it goes on
      # from an alert: its own, one of its group that has just ended, or a widespread one.
      - record: job:kmon_finding_due:severity
        expr: |
          job:kmon_finding_cause:severity
            and on (namespace, job, kmon_cluster_name, messaging_consumer_group_name, kmon_finding_code)
            (job:kmon_finding_lasting:present or job:kmon_alert_recent:present)
          or
          job:kmon_finding_cause:severity
            and job:kmon_finding_explaining:severity
            and on (namespace, job, kmon_cluster_name, watched_group) (
              job:kmon_finding_symptom:severity
              and on (namespace, job, kmon_cluster_name, messaging_consumer_group_name, kmon_finding_code) job:kmon_finding_lasting:present
            )
          or
          job:kmon_finding_cause:severity
            and on (namespace, job, kmon_cluster_name, messaging_consumer_group_name) (
              job:kmon_alert_recent:present
              unless on (namespace, job, kmon_cluster_name, messaging_consumer_group_name, kmon_finding_code) job:kmon_finding_cause:severity
            )
          or
          job:kmon_finding_of_kafka:severity
            and on (kmon_cluster_name, kmon_finding_code) job:kmon_alert_recent:present{job=""}

      - alert: KmonFinding
        expr: |
          max by (namespace, job, kmon_cluster_name, messaging_consumer_group_name, kmon_finding_code) (
            job:kmon_finding_due:severity unless job:kmon_finding_widespread:severity
          )
        labels: &severity
          severity: "{{ if eq $value 2.0 }}critical{{ else }}warning{{ end }}"
          kmon_finding_severity: "{{ if eq $value 2.0 }}critical{{ else }}warning{{ end }}"
        annotations:
          summary: >-
            {{ $labels.job }} reports the finding {{ $labels.kmon_finding_code }}
            {{- with $labels.messaging_consumer_group_name }} for the group {{ . }}{{ end }}
            {{- with $labels.kmon_cluster_name }} in the cluster {{ . }}{{ end }}
            {{- with printf "kmon_finding_age_seconds{namespace=%q, job=%q, kmon_cluster_name=%q, messaging_consumer_group_name=%q, kmon_finding_code=%q, kmon_finding_severity!='info'}"
              $labels.namespace $labels.job $labels.kmon_cluster_name $labels.messaging_consumer_group_name $labels.kmon_finding_code
              | printf "topk(1, %s)" | query }}{{ with (first .).Labels }}
            {{- with .kmon_finding_cause }}: {{ . }}{{ end }}
            {{- with .messaging_destination_name }} in the topic {{ . }}{{ end }}
            {{- end }}{{ end }}
          description: |-
            {{ $findings := printf "kmon_finding_age_seconds{namespace=%q, job=%q, kmon_cluster_name=%q, messaging_consumer_group_name=%q, kmon_finding_code=%q, kmon_finding_severity!='info'}"
              $labels.namespace $labels.job $labels.kmon_cluster_name $labels.messaging_consumer_group_name $labels.kmon_finding_code }}
            {{- range printf "topk(10, %s)" $findings | query | sortByLabel "instance" }}
              {{- or .Labels.pod .Labels.instance "A pod" }} reports {{ or .Labels.kmon_finding_cause "it" }}
              {{- with .Labels.messaging_destination_name }}, topic {{ . }}{{ end }}
              {{- with .Labels.messaging_destination_partition_id }}, partition {{ . }}{{ end }}
              {{- with .Labels.kmon_broker_id }}, broker {{ . }}{{ end }}.
            {{ end }}
            {{- range printf "count(%s) - 10 > 0" $findings | query }}And {{ .Value }} more.
            {{ end }}
            {{- range printf "topk(5, group by (kmon_finding_code, messaging_destination_name, messaging_destination_partition_id) (kmon_finding_age_seconds{namespace=%q, job=%q, kmon_cluster_name=%q, messaging_consumer_group_name=%q, kmon_finding_symptom_of=%q, messaging_destination_name!=''}))"
              $labels.namespace $labels.job $labels.kmon_cluster_name $labels.messaging_consumer_group_name $labels.kmon_finding_code
              | query | sortByLabel "kmon_finding_code" }}It brings about {{ .Labels.kmon_finding_code }}, topic {{ .Labels.messaging_destination_name }}
              {{- with .Labels.messaging_destination_partition_id }}, partition {{ . }}{{ end }}.
            {{ end -}}
            The runbook says what to do, and kmon's page and log in these pods have the details.
          runbook_url: "https://example.com/kmon/docs/findings.md#{{ $labels.kmon_finding_code }}"

      - alert: KmonFindingWidespread
        expr: |
          max by (kmon_cluster_name, kmon_finding_code) (job:kmon_finding_widespread:severity)
          and on (kmon_cluster_name, kmon_finding_code) (job:kmon_finding_due:severity and job:kmon_finding_widespread:severity)
        labels: *severity
        annotations:
          summary: "Several services report the finding {{ $labels.kmon_finding_code }}{{ with $labels.kmon_cluster_name }} in the cluster {{ . }}{{ end }}"
          description: |-
            {{ $match := printf "kmon_cluster_name=%q, kmon_finding_code=%q" $labels.kmon_cluster_name $labels.kmon_finding_code -}}
            The fault is in Kafka or the network.
            {{ range printf "topk(10, count by (kmon_finding_cause, kmon_broker_id, messaging_destination_name) (kmon_finding_age_seconds{%s} and on (namespace, job, kmon_finding_cause) job:kmon_finding_widespread:severity{%s}))" $match $match | query }}
              {{- or .Labels.kmon_finding_cause "It" }}
              {{- with .Labels.messaging_destination_name }}, topic {{ . }}{{ end }}
              {{- with .Labels.kmon_broker_id }}, broker {{ . }}{{ end }}: {{ .Value }} {{ if eq .Value 1.0 }}finding{{ else }}findings{{ end }}.
            {{ end -}}
            Among the services are:
            {{- range printf "topk(10, max by (job) (job:kmon_finding_widespread:severity{%s}))" $match | query | sortByLabel "job" }} {{ .Labels.job }}{{ end }}
          runbook_url: "https://example.com/kmon/docs/findings.md#{{ $labels.kmon_finding_code }}"

      # A service that exports nothing cannot report a finding. If no service exports anything, KmonAbsent fires instead.
      - alert: KmonServiceSilent
        expr: |
          (max_over_time(job:kmon_finding_active:count[1h]) unless job:kmon_finding_active:count)
          and on ()
          job:kmon_finding_active:count
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.job }} no longer exports kmon's metrics"
          runbook_url: "https://example.com/kmon/docs/prometheus.md#kmonservicesilent"

      - alert: KmonAbsent
        expr: absent(job:kmon_finding_active:count)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "Prometheus has no metrics from kmon, so no finding can raise an alert"
          runbook_url: "https://example.com/kmon/docs/prometheus.md#kmonabsent"
