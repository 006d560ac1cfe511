package cluster

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

func TestEachFindingShowsAfterItsWait(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(*fakeCluster)
		wait  time.Duration
		want  []string
	}{
		"a broker is gone": {func(m *fakeCluster) { m.stop(2) }, timing.DefaultStuck, []string{
			`warning broker_down cause="not_listed" broker=2`,
			`warning under_replicated cause="not_listed" symptom_of="broker_down" broker=2`,
		}},
		"its only replica is gone": {func(m *fakeCluster) { m.add("lone", []int32{1}, []int32{0}); m.stop(0) }, timing.DefaultGrace, []string{
			`critical broker_down cause="not_listed" broker=0`,
			`critical partition_offline cause="LEADER_NOT_AVAILABLE" symptom_of="broker_down" topic="lone" partitions=[1]`,
		}},
		"two followers lag": {func(m *fakeCluster) { m.topics[0].partitions[1].isr = []int32{1} }, timing.DefaultGrace, []string{
			`critical under_min_isr cause="NOT_ENOUGH_REPLICAS" topic="topic-00000" partitions=[1]`,
		}},
		"one follower lags": {func(m *fakeCluster) { m.topics[0].partitions[0].isr = []int32{0, 2} }, timing.DefaultStuck, []string{
			`warning under_replicated cause="out_of_sync" broker=1`,
		}},
		"no controller": {func(m *fakeCluster) { m.quorum = kerr.RequestTimedOut }, timing.DefaultGrace, []string{
			`critical controller_missing cause="REQUEST_TIMED_OUT"`,
		}},
		"disks fill": {func(m *fakeCluster) { m.disks = map[int32]*float64{0: new(.84), 1: new(.85), 2: new(.95)} }, timing.DefaultGrace, []string{
			`critical disk_filling cause="low_space" broker=2`, `warning disk_filling cause="low_space" broker=1`,
		}},
		"one broker leads all": {func(m *fakeCluster) { m.eachPartition(func(p *partition) { p.leader = 1 }) }, 2 * timing.DefaultStuck, []string{
			`info leader_skew cause="uneven" broker=1`, `info leader_skew cause="uneven" topic="topic-00000" broker=1`,
		}},
		"a new broker is empty": {func(m *fakeCluster) { m.addTopics(3, 12, 3).start(3) }, timing.DefaultStuck, []string{
			`info replica_skew cause="uneven" broker=0`,
		}},
		"a large partition": {func(m *fakeCluster) { m.sizes[partitionOf("topic-00000", 4)] = sizeFloor }, timing.DefaultStuck, []string{
			`info data_skew cause="size" topic="topic-00000" partitions=[4]`,
		}},
		"a busy partition": {func(m *fakeCluster) { m.rates[partitionOf("topic-00000", 5)] = rateFloor }, timing.DefaultStuck, []string{
			`info data_skew cause="write_rate" topic="topic-00000" partitions=[5]`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newFakeCluster(3).addTopics(1, 18, 3)
			require.Empty(t, m.sampleFor(time.Hour))
			began := m.now
			c.fault(m)
			require.Empty(t, m.sampleFor(c.wait-defaultInterval))

			findings := m.sampleFor(defaultInterval)
			assert.Equal(t, c.want, withoutMessages(findings))
			for _, f := range findings {
				assert.Equal(t, began, f.Since)
				assert.NotEmpty(t, f.Message)
				assert.NotEmpty(t, f.Advice)
			}

			recovered := newFakeCluster(3).addTopics(1, 18, 3)
			recovered.engine = m.engine
			recovered.now = m.now
			assert.Empty(t, recovered.sampleFor(0))
		})
	}
}

// brokerEvaluation is a cluster of one broker, for the checks that look at brokers alone.
func brokerEvaluation(b brokerFacts) *evaluation {
	return &evaluation{Snapshot: Snapshot{Brokers: []Broker{b.Broker}}, brokers: map[int32]*brokerFacts{b.ID: &b}}
}

func TestBrokerDown(t *testing.T) {
	listed := Broker{ID: 1, Listed: true, Address: "kafka-1:9092", Cause: "no_response"}
	gone := Broker{ID: 1, Cause: causeNotListed, Replicas: 3}
	const notResponding = "Broker 1 is listed at kafka-1:9092, but it does not respond."
	const hasLeft = "Broker 1 has left the cluster, but it still has 3 replicas assigned to it."
	for name, c := range map[string]struct {
		broker   brokerFacts
		severity health.Severity
		wait     time.Duration
		message  string
	}{
		"listed":                         {brokerFacts{Broker: listed}, health.Warning, timing.DefaultGrace, notResponding},
		"listed, and writes are refused": {brokerFacts{Broker: listed, blocksWrites: true}, health.Critical, timing.DefaultGrace, notResponding},
		"gone":                           {brokerFacts{Broker: gone}, health.Warning, timing.DefaultStuck, hasLeft},
		"gone, and writes are refused":   {brokerFacts{Broker: gone, blocksWrites: true}, health.Critical, timing.DefaultGrace, hasLeft},
	} {
		conditions := checkBrokerDown(brokerEvaluation(c.broker))
		require.Len(t, conditions, 1, name)
		assert.Equal(t, c.severity, conditions[0].Severity, name)
		assert.Equal(t, c.message, conditions[0].Message, name)
		assert.Equal(t, c.wait, brokerDownWait(defaultConfig().thresholds, &conditions[0]), name)
	}
	assert.Empty(t, checkBrokerDown(brokerEvaluation(brokerFacts{Broker: Broker{ID: 1, Listed: true}})))
}

func TestARollingRestartIsQuiet(t *testing.T) {
	m := newFakeCluster(3).addTopics(4, 30, 3)
	quiet := func(d time.Duration) {
		for range d / defaultInterval {
			require.Empty(t, m.sampleFor(defaultInterval))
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
	m := newFakeCluster(3)
	for _, name := range []string{"a", "b", "c", "d"} {
		m.add(name, []int32{0})
	}
	m.add("small", []int32{0, 1}, []int32{1, 2})
	m.sizes[partitionOf("small", 0)] = sizeFloor - 1
	m.rates[partitionOf("small", 0)] = rateFloor - 1
	m.add("__consumer_offsets", []int32{0, 1}, []int32{1, 2})
	m.topics[len(m.topics)-1].internal = true
	m.sizes[partitionOf("__consumer_offsets", 0)] = 10 * sizeFloor
	m.add("moving", []int32{0, 1, 2})[0].isr = []int32{0, 1}
	m.moving[partitionOf("moving", 0)] = []int32{2}
	assert.Empty(t, m.sampleFor(time.Hour))

	clear(m.moving)
	m.catchUp()
	require.Positive(t, *m.snapshot().Totals.LeaderSkew)
	assert.Empty(t, m.sampleFor(time.Hour))
}

func TestAHotPartitionThatMovesIsQuiet(t *testing.T) {
	m := newFakeCluster(3).addTopics(1, 3, 3)
	for i := range 20 {
		m.rates[partitionOf("topic-00000", i%3)] = 1000
		m.rates[partitionOf("topic-00000", (i+2)%3)] = 0
		require.Equal(t, new(3.0), m.snapshot().Topics[0].RateSkew)
		require.Empty(t, m.sampleFor(time.Minute))
	}
}

func TestOneBadSampleIsNotReported(t *testing.T) {
	m := newFakeCluster(3).addTopics(1, 3, 1)
	m.stop(0)
	last := m.observe()
	for _, later := range []time.Duration{0, timing.DefaultGrace} {
		e := evaluate(last, m.now.Add(later))
		require.Equal(t, 1, e.Totals.Offline)
		assert.Empty(t, e.findings(m.engine))
	}
}

func TestFindingsAreBounded(t *testing.T) {
	m := newFakeCluster(3).addTopics(100, 1000, 1)
	m.engine = finding.NewEngine(clusterFindings, finding.Thresholds{})
	m.stop(1)
	require.Equal(t, 33333, m.snapshot().Totals.Offline)

	findings := m.sampleFor(0)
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
	assert.ElementsMatch(t, new(View).Codes(), listed, "give each code an entry in the Cluster section of docs/findings.md")
}
