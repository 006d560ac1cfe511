# Prometheus rules for kmon. docs/prometheus.md explains them.
#
# kmon decides in each process what is wrong, so there are no thresholds here and
# no list of codes. These rules only turn what many pods report into one alert.
#
# A service is a (namespace, job). Replace https://example.com/kmon with the
# address at which your on-call can read kmon's docs.
groups:
  - name: kmon
    rules:
      # One series for every service that runs kmon, whether or not it has a finding.
      - record: job:kmon_finding_active:count
        expr: count by (namespace, job) (kmon_finding_active)

      # One series for each service, cluster and active code, at its worst severity. Only the
      # findings of a Watcher, a cluster view or a canary name a cluster.
      - record: job_code:kmon_finding_active:worst
        expr: |
          sum by (namespace, job, kmon_cluster_name, kmon_finding_code, kmon_finding_severity) (kmon_finding_active{kmon_finding_severity="critical"} > 0)
          or on (namespace, job, kmon_cluster_name, kmon_finding_code)
          sum by (namespace, job, kmon_cluster_name, kmon_finding_code, kmon_finding_severity) (kmon_finding_active{kmon_finding_severity="warning"} > 0)

      - alert: KmonFinding
        expr: |
          job_code:kmon_finding_active:worst
          unless on (kmon_cluster_name, kmon_finding_code)
          count by (kmon_cluster_name, kmon_finding_code) (job_code:kmon_finding_active:worst) >= 3
        # kmon has already waited for its grace period (30 s by default). This further
        # minute is to see how many services the incident affects.
        for: 1m
        labels:
          severity: "{{ $labels.kmon_finding_severity }}"
        annotations:
          summary: "{{ $labels.job }} reports the finding {{ $labels.kmon_finding_code }}{{ with $labels.kmon_cluster_name }} in the cluster {{ . }}{{ end }}"
          description: "The number of active findings with this code is {{ $value }}. In the affected pods, kmon's page and log name the cause, the group and the topic."
          runbook_url: "https://example.com/kmon/docs/findings.md#{{ $labels.kmon_finding_code }}"

      # Replaces KmonFinding when three or more services report one code, since the cause is then seldom in any of them.
      - alert: KmonFindingWidespread
        expr: |
          (
            count by (kmon_cluster_name, kmon_finding_code, kmon_finding_severity) (job_code:kmon_finding_active:worst{kmon_finding_severity="critical"})
            or on (kmon_cluster_name, kmon_finding_code)
            count by (kmon_cluster_name, kmon_finding_code, kmon_finding_severity) (job_code:kmon_finding_active:worst)
          )
          and on (kmon_cluster_name, kmon_finding_code)
          count by (kmon_cluster_name, kmon_finding_code) (job_code:kmon_finding_active:worst) >= 3
        labels:
          severity: "{{ $labels.kmon_finding_severity }}"
        annotations:
          summary: "Several services report the finding {{ $labels.kmon_finding_code }}{{ with $labels.kmon_cluster_name }} in the cluster {{ . }}{{ end }}"
          description: >-
            Check first what they share, such as the cluster or the network. The most affected services are:
            {{- range printf "topk(10, job_code:kmon_finding_active:worst{kmon_cluster_name=%q, kmon_finding_code=%q})" $labels.kmon_cluster_name $labels.kmon_finding_code | query | sortByLabel "job" }}
            {{ .Labels.job }}{{ end }}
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
