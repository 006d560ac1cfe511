package monitoring_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/examples/internal/promtest"
)

func TestAlertCases(t *testing.T) {
	promtest.RunProgram(t, "promtool", "check", "rules", "--lint-fatal", "alerts.yaml")
	promtest.RunProgram(t, "promtool", "test", "rules", "alerts_test.yaml")
}

// To Prometheus, a misspelt code or error is one that never occurs.
func TestTheFaultsOfKafkaHaveNamesThatExist(t *testing.T) {
	rules := string(readFile(t, "alerts.yaml"))
	runbook := string(readFile(t, "../../docs/findings.md"))
	listed := func(label string) []string {
		match := regexp.MustCompile(label + `=~"(.+)",\n`).FindStringSubmatch(rules)
		require.NotNil(t, match, label)
		return strings.Split(match[1], "|")
	}
	for _, code := range listed("kmon_finding_code") {
		assert.Contains(t, runbook, "\n### "+code+"\n")
	}
	var kafkaErrors []string
	for code := int16(-1); code < 200; code++ {
		if err := kerr.TypedErrorForCode(code); err != nil {
			kafkaErrors = append(kafkaErrors, err.Message)
		}
	}
	// The first is the pattern for kmon's own words.
	assert.Subset(t, kafkaErrors, listed("kmon_finding_cause")[1:])
}

func TestEachAlertHasCasesAndARunbookEntry(t *testing.T) {
	cases := string(readFile(t, "alerts_test.yaml"))
	link := regexp.MustCompile(`runbook_url: "https://example.com/kmon/(docs/\w+\.md)#(.+)"`)
	alerts := strings.Split(string(readFile(t, "alerts.yaml")), "- alert: ")[1:]
	require.NotEmpty(t, alerts)
	for _, alert := range alerts {
		name, _, _ := strings.Cut(alert, "\n")
		assert.Regexp(t, `alertname: `+name+`\n.*\n +exp_alerts:\n`, cases, "no case in which it fires")
		assert.Regexp(t, `alertname: `+name+`, .* exp_alerts: \[\]`, cases, "no case in which it is quiet")

		runbook := link.FindStringSubmatch(alert)
		require.NotNil(t, runbook, name)
		// Every code has its heading, so one can stand for them all.
		heading := strings.ReplaceAll(runbook[2], "{{ $labels.kmon_finding_code }}", "produce_stalled")
		page := strings.ToLower(string(readFile(t, filepath.Join("..", "..", runbook[1]))))
		assert.Contains(t, page, "\n### "+heading+"\n", name)
	}
}
