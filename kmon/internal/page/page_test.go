package page

import (
	"html"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

func consumerOf(partitions ...lag.Partition) []Client {
	return []Client{{Lag: &lag.Consumer{Partitions: partitions}}}
}

func TestHeadline(t *testing.T) {
	ok, stalled, unknown := lag.Partition{Status: lag.OK}, lag.Partition{Status: lag.Stalled}, lag.Partition{Status: lag.Unknown}
	healthy := consumerOf(ok)
	info := func(code health.Code) []health.Finding { return []health.Finding{{Code: code, Severity: health.Info}} }
	member := func(m hooks.Member) []Client { return []Client{{Facts: hooks.Facts{Member: &m}}} }
	warning, critical := health.Finding{Severity: health.Warning}, health.Finding{Severity: health.Critical}
	const doubt = "unknown: No warnings, but "
	for name, c := range map[string]struct {
		data Data
		want string
	}{
		"all ok":          {Data{Clients: healthy}, "ok: Healthy"},
		"other info":      {Data{Clients: healthy, Findings: info(health.AssignmentSkewed)}, "ok: Healthy"},
		"a member":        {Data{Clients: member(hooks.Member{Heartbeat: hooks.Active, AcceptedAt: time.Unix(1, 0)})}, "ok: Healthy"},
		"no clients":      {Data{}, "unknown: No clients"},
		"stalled":         {Data{Clients: consumerOf(ok, stalled, stalled, unknown)}, doubt + "2 partitions are stalled"},
		"falling behind":  {Data{Clients: consumerOf(lag.Partition{Status: lag.FallingBehind})}, doubt + "1 partition is falling behind"},
		"unknown":         {Data{Clients: consumerOf(ok, unknown)}, doubt + "1 partition has an unknown status"},
		"cannot tell yet": {Data{Clients: healthy, Findings: info(health.PartitionStalled)}, doubt + "a partition may be stalled"},
		"degraded":        {Data{Clients: healthy, Findings: info(health.MonitorDegraded)}, doubt + "kmon cannot see everything"},
		"never joined":    {Data{Clients: member(hooks.Member{Heartbeat: hooks.Waiting})}, doubt + "1 client is not known to work"},
		"a watched group": {Data{Groups: []lag.Group{{Status: lag.Unknown}}}, doubt + "1 watched group is not ok"},
		"only a Watcher":  {Data{Groups: []lag.Group{{Status: lag.OK}}}, "ok: Healthy"},
		"over the limit":  {Data{Groups: manyGroups(0)}, doubt + "1 watched group is over the time lag limit"},
		"warnings":        {Data{Clients: consumerOf(stalled), Findings: []health.Finding{warning, warning}}, "warning: 2 warnings"},
		"critical":        {Data{Findings: []health.Finding{critical, warning}}, "critical: 1 critical, 1 warning"},
	} {
		c.data.Live = true
		c.data.Ready = true
		headline := c.data.Headline()
		assert.Equal(t, c.want, headline.Class+": "+headline.Text, name)
	}
	assert.Equal(t, Headline{Class: "critical", Text: "Not live"}, (&Data{Clients: healthy}).Headline())
	assert.Equal(t, Headline{Class: "unknown", Text: "No warnings, but not ready"}, (&Data{Clients: healthy, Live: true}).Headline())
}

// visibleText renders a page, and returns its text with a bar after each cell.
func visibleText(t *testing.T, d *Data) string {
	renderer, err := New()
	require.NoError(t, err)
	body, err := renderer.Render(d)
	require.NoError(t, err)
	text := strings.ReplaceAll(string(body), "</td>", " | ")
	text = regexp.MustCompile(`<[^>]*>`).ReplaceAllString(text, "")
	return html.UnescapeString(strings.Join(strings.Fields(text), " "))
}

func TestAPartitionsRow(t *testing.T) {
	n := func(n int64) *int64 { return &n }
	for want, p := range map[string]lag.Partition{
		"unknown | – | – | – |":   {Status: lag.Unknown},
		"ok | 0 | 0 | none |":     {Status: lag.OK, Lag: n(0), CommittedLag: n(0), Stages: &lag.Stages{}},
		"ok | 5 | – | 5 buffer |": {Status: lag.OK, Lag: n(5), Offset: n(70), Stages: &lag.Stages{Buffer: 5}},
		"stalled <b>x at offset 0 | 5 | 1,006 | 1,001 application 2 buffer 3 broker 4 held |": {
			Status: lag.Stalled, Cause: "<b>x", Offset: n(0), Lag: n(5), CommittedLag: n(1006),
			Stages: &lag.Stages{Application: 1001, Buffer: 2, Broker: 3, Held: 4},
		},
	} {
		assert.Contains(t, visibleText(t, &Data{Clients: consumerOf(p)}), want)
	}
}

func TestAFindingsOffset(t *testing.T) {
	for want, f := range map[string]health.Finding{
		"partition 3 · for":                                   {Partitions: []int32{3}},
		"partition 3 · offset 0 · for":                        {Partitions: []int32{3}, Offset: new(int64(0))},
		"partition 3–4 · offset 1234567 of partition 3 · for": {Partitions: []int32{3, 4}, Offset: new(int64(1234567))},
	} {
		assert.Contains(t, visibleText(t, &Data{Findings: []health.Finding{f}}), want)
	}
}

func TestALocationIsShownAsText(t *testing.T) {
	renderer, err := New()
	require.NoError(t, err)
	const location = "billing.save (<b>.go:42)"
	body, err := renderer.Render(&Data{Findings: []health.Finding{{Location: location, Stack: []string{location, "<i>"}}}})
	require.NoError(t, err)
	assert.Contains(t, string(body), "Stuck at <code>"+html.EscapeString(location))
	assert.Contains(t, string(body), `<li class="faint"><code>&lt;i&gt;`)
}

func TestOnlyACodeWithAnEntryLinksToTheRunbook(t *testing.T) {
	renderer, err := New()
	require.NoError(t, err)
	// "timing" is a heading of the runbook, but no entry.
	for code, want := range map[health.Code]int{health.PollStalled: 4, "cache_cold": 0, "timing": 0, "": 0} {
		f := health.Finding{Code: code, SymptomOf: code}
		body, err := renderer.Render(&Data{Findings: []health.Finding{f}, Cleared: Cleared{Entries: []ClearedFinding{{Finding: f}}}})
		require.NoError(t, err)
		assert.Equal(t, want, strings.Count(string(body), `href="?runbook#`+string(code)), code)
	}
}
