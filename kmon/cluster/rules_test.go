package cluster

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/kmon/health"
)

func TestEachFindingShowsAfterItsWait(t *testing.T) {
	for name, c := range map[string]struct {
		stage func(*model)
		wait  time.Duration
		want  []string
	}{
		"a broker is gone": {func(m *model) { m.stop(2) }, defaultStuck, []string{
			`warning broker_down cause="not_listed" broker=2`,
			`warning under_replicated cause="not_listed" symptom_of="broker_down" broker=2`,
		}},
		"its only replica is gone": {func(m *model) { m.add("lone", []int32{1}, []int32{0}); m.stop(0) }, defaultGrace, []string{
			`critical broker_down cause="not_listed" broker=0`,
			`critical partition_offline cause="LEADER_NOT_AVAILABLE" symptom_of="broker_down" topic="lone" partitions=[1]`,
		}},
		"two followers lag": {func(m *model) { m.topics[0].partitions[1].isr = []int32{1} }, defaultGrace, []string{
			`critical under_min_isr cause="NOT_ENOUGH_REPLICAS" topic="topic-00000" partitions=[1]`,
		}},
		"one follower lags": {func(m *model) { m.topics[0].partitions[0].isr = []int32{0, 2} }, defaultStuck, []string{
			`warning under_replicated cause="out_of_sync" broker=1`,
		}},
		"no controller": {func(m *model) { m.quorum = kerr.RequestTimedOut }, defaultGrace, []string{
			`critical controller_missing cause="REQUEST_TIMED_OUT"`,
		}},
		"disks fill": {func(m *model) { m.disks = map[int32]*float64{0: new(.84), 1: new(.85), 2: new(.95)} }, defaultGrace, []string{
			`critical disk_filling cause="low_space" broker=2`, `warning disk_filling cause="low_space" broker=1`,
		}},
		"one broker leads all": {func(m *model) { m.eachPartition(func(p *partition) { p.leader = 1 }) }, 2 * defaultStuck, []string{
			`info leader_skew cause="uneven" broker=1`, `info leader_skew cause="uneven" topic="topic-00000" broker=1`,
		}},
		"a new broker is empty": {func(m *model) { m.fill(3, 12, 3).start(3) }, defaultStuck, []string{
			`info replica_skew cause="uneven" broker=0`,
		}},
		"a large partition": {func(m *model) { m.sizes[at("topic-00000", 4)] = sizeFloor }, defaultStuck, []string{
			`info data_skew cause="size" topic="topic-00000" partitions=[4]`,
		}},
		"a busy partition": {func(m *model) { m.rates[at("topic-00000", 5)] = rateFloor }, defaultStuck, []string{
			`info data_skew cause="write_rate" topic="topic-00000" partitions=[5]`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(3).fill(1, 18, 3)
			require.Empty(t, m.pass(time.Hour))
			began := m.now
			c.stage(m)
			require.Empty(t, m.pass(c.wait-defaultInterval))

			findings := m.pass(defaultInterval)
			assert.Equal(t, c.want, outline(findings))
			for _, f := range findings {
				assert.Equal(t, began, f.Since)
				assert.NotEmpty(t, f.Message)
				assert.NotEmpty(t, f.Advice)
			}

			mended := newModel(3).fill(1, 18, 3)
			mended.judge = m.judge
			mended.now = m.now
			assert.Empty(t, mended.pass(0))
		})
	}
}

func TestARollingRestartIsQuiet(t *testing.T) {
	m := newModel(3).fill(4, 30, 3)
	quiet := func(d time.Duration) {
		for range d / defaultInterval {
			require.Empty(t, m.pass(defaultInterval))
		}
	}
	for id := range int32(3) {
		m.stop(id)
		require.Equal(t, 120, m.snapshot().Totals.UnderReplicated)
		quiet(2 * time.Minute)
		m.start(id)
		quiet(2 * time.Minute)
		m.catchUp() // and the next stops before any sample sees the cluster whole
	}
	require.Positive(t, *m.snapshot().Totals.LeaderSkew)
	quiet(5 * time.Minute)
	m.electPreferred()
	quiet(time.Hour)
}

func TestHarmlessUnevennessIsQuiet(t *testing.T) {
	m := newModel(3)
	for _, name := range []string{"a", "b", "c", "d"} {
		m.add(name, []int32{0})
	}
	m.add("small", []int32{0, 1}, []int32{1, 2})
	m.sizes[at("small", 0)] = sizeFloor - 1
	m.rates[at("small", 0)] = rateFloor - 1
	m.add("__consumer_offsets", []int32{0, 1}, []int32{1, 2})
	m.topics[len(m.topics)-1].internal = true
	m.sizes[at("__consumer_offsets", 0)] = 10 * sizeFloor
	m.add("moving", []int32{0, 1, 2})[0].isr = []int32{0, 1}
	m.moving[at("moving", 0)] = []int32{2}
	assert.Empty(t, m.pass(time.Hour))

	clear(m.moving)
	m.catchUp()
	require.Positive(t, *m.snapshot().Totals.LeaderSkew)
	assert.Empty(t, m.pass(time.Hour))
}

func TestAHotPartitionThatMovesIsQuiet(t *testing.T) {
	m := newModel(3).fill(1, 3, 3)
	for i := range 20 {
		m.rates[at("topic-00000", i%3)], m.rates[at("topic-00000", (i+2)%3)] = 1000, 0
		require.Equal(t, new(3.0), m.snapshot().Topics[0].RateSkew)
		require.Empty(t, m.pass(time.Minute))
	}
}

func TestOneBadSampleIsNothing(t *testing.T) {
	m := newModel(3).fill(1, 3, 1)
	m.stop(0)
	last := m.observe()
	for _, later := range []time.Duration{0, defaultGrace} {
		e := evaluate(last, m.now.Add(later))
		require.Equal(t, 1, e.Totals.Offline)
		assert.Empty(t, m.judge.findings(e))
	}
}

func TestFindingsAreBounded(t *testing.T) {
	m := newModel(3).fill(100, 1000, 1)
	m.judge = judge{}
	m.stop(1)
	require.Equal(t, 33333, m.snapshot().Totals.Offline)

	findings := m.pass(0)
	require.Len(t, findings, 1+maxNamed+1+1)
	assert.Equal(t, health.BrokerDown, findings[0].Code)
	for _, f := range findings[1:] {
		assert.Equal(t, health.BrokerDown, f.SymptomOf)
		assert.LessOrEqual(t, len(f.Partitions), maxPartitions)
	}
	rest := findings[1+maxNamed]
	assert.Empty(t, rest.Topic)
	assert.Contains(t, rest.Message, "80 more")
}

func TestTheRunbookListsEveryCode(t *testing.T) {
	page, err := os.ReadFile("../../docs/findings.md")
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "\n## Cluster\n")
	section, _, _ = strings.Cut(section, "\n## ")
	var listed []health.Code
	for _, entry := range strings.Split(section, "\n### ")[1:] {
		code, _, _ := strings.Cut(entry, "\n")
		listed = append(listed, health.Code(code))
		assert.Contains(t, entry, "**Check**", code)
		assert.Contains(t, entry, "**Do**", code)
	}
	assert.Equal(t, new(View).Codes(), listed)
}
