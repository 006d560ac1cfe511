# Prometheus rules for kmon. docs/prometheus.md explains them.
#
# kmon decides in each process what is wrong, so there are no thresholds here and
# no list of codes. These rules only make one alert of what many pods report.
#
# A service is a (namespace, job). Replace https://example.com/kmon with the
# address at which your on-call can read kmon's docs.
groups:
  - name: kmon
    rules:
      # Every service that runs kmon, troubled or not.
      - record: job:kmon_finding_active:count
        expr: count by (namespace, job) (kmon_finding_active)

      # One series for each service and active code, at its worst severity.
      - record: job_code:kmon_finding_active:worst
        expr: |
          sum by (namespace, job, kmon_finding_code, kmon_finding_severity) (kmon_finding_active{kmon_finding_severity="critical"} > 0)
          or on (namespace, job, kmon_finding_code)
          sum by (namespace, job, kmon_finding_code, kmon_finding_severity) (kmon_finding_active{kmon_finding_severity="warning"} > 0)

      - alert: KmonFinding
        expr: |
          job_code:kmon_finding_active:worst
          unless on (kmon_finding_code)
          count by (kmon_finding_code) (job_code:kmon_finding_active:worst) >= 3
        # kmon has waited out its grace. This waits to see how far the incident spreads.
        for: 1m
        labels:
          severity: "{{ $labels.kmon_finding_severity }}"
        annotations:
          summary: "{{ $labels.job }} has {{ $labels.kmon_finding_code }}"
          description: "Active findings: {{ $value }}. kmon's page and log in those pods name the cause, group and topic."
          runbook_url: "https://example.com/kmon/docs/findings.md#{{ $labels.kmon_finding_code }}"

      # Takes over from KmonFinding: what three services have at once is seldom their own fault.
      - alert: KmonFindingWidespread
        expr: |
          (
            count by (kmon_finding_code, kmon_finding_severity) (job_code:kmon_finding_active:worst{kmon_finding_severity="critical"})
            or on (kmon_finding_code)
            count by (kmon_finding_code, kmon_finding_severity) (job_code:kmon_finding_active:worst)
          )
          and on (kmon_finding_code)
          count by (kmon_finding_code) (job_code:kmon_finding_active:worst) >= 3
        labels:
          severity: "{{ $labels.kmon_finding_severity }}"
        annotations:
          summary: "Several services have {{ $labels.kmon_finding_code }}"
          description: >-
            Look first at what they share. Most affected:
            {{- range printf "topk(10, job_code:kmon_finding_active:worst{kmon_finding_code=%q})" $labels.kmon_finding_code | query | sortByLabel "job" }}
            {{ .Labels.job }}{{ end }}
          runbook_url: "https://example.com/kmon/docs/findings.md#{{ $labels.kmon_finding_code }}"

      # No series is not good health. When every service is silent, KmonAbsent speaks for them.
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
          summary: "Prometheus has no metrics from kmon, so no finding can alert"
          runbook_url: "https://example.com/kmon/docs/prometheus.md#kmonabsent"
