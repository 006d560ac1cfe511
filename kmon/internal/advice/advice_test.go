package advice_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/internal/bridge/usage"
	"example.com/kmon/internal/options"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/advice"
)

func client(t *testing.T, opts ...kgo.Opt) *usage.Client {
	settings, err := options.Probe(opts...)
	require.NoError(t, err)
	return &usage.Client{Settings: settings, Topics: []usage.Topic{{Name: "orders", Produced: true}}}
}

func codes(c *usage.Client, orders ...advice.TopicSettings) (codes []string) {
	for _, a := range advice.For(c, map[string][]advice.TopicSettings{"orders": orders, "unused": {{ReplicationFactor: new(1)}}}, nil) {
		codes = append(codes, a.Code)
	}
	return codes
}

func settings(replicas, minISR int, unclean bool) advice.TopicSettings {
	return advice.TopicSettings{ReplicationFactor: &replicas, MinISR: &minISR, UncleanElection: &unclean}
}

func TestTopicSettings(t *testing.T) {
	c := client(t)
	assert.Empty(t, codes(c, advice.TopicSettings{}), "unknown")
	assert.Empty(t, codes(c, settings(3, 2, false)))
	assert.Equal(t, []string{"few_replicas"}, codes(c, settings(1, 1, false)))
	assert.Equal(t, []string{"low_min_isr", "unclean_election"}, codes(c, settings(3, 1, true)))
	assert.Equal(t, []string{"high_min_isr"}, codes(c, settings(3, 3, false)))
}

func TestATopicOnSeveralClustersGetsTheAdviceThatAppliesOnAll(t *testing.T) {
	type clusters = []advice.TopicSettings
	for name, c := range map[string]struct {
		clusters clusters
		want     []string
	}{
		"another setting differs":      {clusters{settings(3, 1, true), settings(3, 2, true)}, []string{"unclean_election"}},
		"the replicas differ":          {clusters{settings(3, 1, false), settings(5, 1, false)}, []string{"low_min_isr"}},
		"both settings differ":         {clusters{settings(3, 3, false), settings(4, 4, false)}, []string{"high_min_isr"}},
		"the middle one is sound":      {clusters{settings(1, 1, true), settings(3, 2, false), settings(1, 1, true)}, nil},
		"one view cannot read configs": {clusters{settings(1, 1, true), {ReplicationFactor: new(1)}}, []string{"few_replicas"}},
	} {
		assert.Equal(t, c.want, codes(client(t), c.clusters...), name)
	}
}

func TestEvidenceThatDiffersBetweenClustersIsGivenForEach(t *testing.T) {
	evidence := func(clusters ...advice.TopicSettings) string {
		given := advice.For(client(t), map[string][]advice.TopicSettings{"orders": clusters}, nil)
		require.Len(t, given, 1)
		return given[0].Evidence
	}
	assert.Equal(t, "The topic's replication factor is 1.", evidence(settings(1, 1, false), settings(1, 1, false)))
	assert.Equal(t, "On one cluster: The topic's replication factor is 1. On another: The topic's replication factor is 2.",
		evidence(settings(1, 1, false), settings(2, 1, false)))
}

func TestVersionsArePinnedOnlyBelowWhatBothSidesKnow(t *testing.T) {
	for name, c := range map[string]struct {
		pin    *kversion.Versions
		broker int16
		want   []string
	}{
		"a newer broker":           {kversion.V2_8_0(), 11, []string{"pinned_versions"}},
		"a broker of that version": {kversion.V2_8_0(), 9, nil},
		"newer than franz-go":      {kversion.Stable(), 99, nil},
	} {
		pinned := client(t, kgo.MaxVersions(c.pin))
		pinned.BrokerVersions = map[kmsg.Key]int16{kmsg.Produce: c.broker}
		assert.Equal(t, c.want, codes(pinned, advice.TopicSettings{}), name)
	}
}

func TestHeartbeatsAtAThirdOfTheSession(t *testing.T) {
	assert.Empty(t, codes(client(t, kgo.ConsumerGroup("g"), kgo.HeartbeatInterval(15*time.Second)), advice.TopicSettings{}))
	slow := client(t, kgo.ConsumerGroup("g"), kgo.HeartbeatInterval(16*time.Second))
	assert.Len(t, codes(slow, advice.TopicSettings{}), 1)
	slow.ServerSide = true
	assert.Empty(t, codes(slow, advice.TopicSettings{}), "the broker sets both")
}

func TestAdviceOnSkippingNamesWhatIsLeftToChange(t *testing.T) {
	const reset, start = "kgo.ConsumeResetOffset", "kgo.ConsumeStartOffset"
	var (
		group   = kgo.ConsumerGroup("g")
		atStart = kgo.NewOffset().AtStart()
		atEnd   = kgo.NewOffset().AtEnd()
		noReset = kgo.NoResetOffset() // it starts at the end, whatever its comment says
	)
	for name, c := range map[string]struct {
		opts   []kgo.Opt
		option string // empty if there must be no advice
	}{
		"resets to the end":            {[]kgo.Opt{kgo.ConsumeResetOffset(atEnd)}, reset},
		"resets to near the end":       {[]kgo.Opt{kgo.ConsumeResetOffset(atEnd.Relative(-5))}, reset},
		"a member starts at the end":   {[]kgo.Opt{group, kgo.ConsumeStartOffset(atEnd)}, start},
		"no reset":                     {[]kgo.Opt{kgo.ConsumeResetOffset(noReset)}, ""},
		"no reset, near the end":       {[]kgo.Opt{kgo.ConsumeResetOffset(noReset.Relative(-5))}, ""},
		"no reset, in a group":         {[]kgo.Opt{group, kgo.ConsumeResetOffset(noReset)}, start},
		"no reset as the start":        {[]kgo.Opt{group, kgo.ConsumeStartOffset(noReset)}, start},
		"no reset, from the start":     {[]kgo.Opt{group, kgo.ConsumeResetOffset(noReset.AtStart())}, ""},
		"no reset, and a start offset": {[]kgo.Opt{group, kgo.ConsumeResetOffset(noReset), kgo.ConsumeStartOffset(atStart)}, ""},
		"only from commits":            {[]kgo.Opt{group, kgo.ConsumeResetOffset(atEnd.AtCommitted())}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			given := advice.For(client(t, c.opts...), nil, nil)
			if c.option == "" {
				assert.Empty(t, given)
				return
			}
			require.Len(t, given, 1)
			assert.Equal(t, c.option, given[0].Option)
			assert.Equal(t, c.option == reset, strings.Contains(given[0].Change, "NoResetOffset"), given[0].Change)
		})
	}
}

func TestAdviceOnTinyBatchesFitsHowTheProducerWaits(t *testing.T) {
	for name, c := range map[string]struct {
		opt            kgo.Opt
		option, change string
	}{
		"no linger":       {kgo.ProducerLinger(0), "kgo.ProducerLinger", "Raise the linger"},
		"a long linger":   {kgo.ProducerLinger(time.Second), "kgo.ProducerLinger", "long enough already"},
		"manual flushing": {kgo.ManualFlushing(), "kgo.ManualFlushing", "before each Flush"},
	} {
		t.Run(name, func(t *testing.T) {
			producer := client(t, c.opt)
			producer.Produced.Add(5000, 5000, 500_000, time.Unix(1e9, 0))
			given := advice.For(producer, nil, []health.Goal{health.Throughput})
			require.Len(t, given, 1)
			assert.Equal(t, c.option, given[0].Option)
			assert.Contains(t, given[0].Change, c.change)
		})
	}
}

func TestTheManualListsTheCatalogue(t *testing.T) {
	page, err := os.ReadFile("../../../docs/advice.md")
	require.NoError(t, err)
	var want []string
	for _, rule := range advice.Catalogue() {
		want = append(want, fmt.Sprintf("| `%s` |", rule.Code))
		assert.Regexp(t, "`"+rule.Code+"` \\|.*"+regexp.QuoteMeta(rule.Option), string(page))
	}
	assert.Equal(t, want, regexp.MustCompile("(?m)^\\| `\\w+` \\|").FindAllString(string(page), -1))
}
