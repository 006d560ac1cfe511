package metrics_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/collected"
	"example.com/kmon/internal/text"
)

// A sample is one point that a part gives to a collection.
type sample struct {
	series  *metrics.Series
	attrs   []attribute.KeyValue
	value   float64
	trouble metrics.Trouble
}

// A shape is a number of groups that are alike.
type shape struct{ groups, topics, partitions int }

func partitionsOf(cluster string, shapes ...shape) (all []sample) {
	group := 0
	for _, s := range shapes {
		for range s.groups {
			group++
			for topic := range s.topics {
				attrs := []attribute.KeyValue{
					metrics.KeyCluster.String(cluster), metrics.KeyGroup.String(fmt.Sprint("group-", group)), metrics.KeyTopic.String(fmt.Sprint("topic-", topic)),
				}
				series := metrics.NewSeries(attrs...)
				for p := range int32(s.partitions) {
					all = append(all, sample{series: series.Partition(p), attrs: attrs, value: float64(1 + (group*7+topic*3+int(p))%50)})
				}
			}
		}
	}
	return all
}

// exporting has one part for each list of samples. It returns a function that collects the
// metric's points, and how many were folded.
func exporting(t *testing.T, part *metrics.Part, r metrics.Reading, lists ...[]sample) func() (collected.Points, int) {
	provider, reader := newProvider()
	for _, samples := range lists {
		_, err := metrics.NewMeter(provider, part, func(out *metrics.Collection) {
			for _, s := range samples {
				out.Ranked(r, s.series, s.value, s.trouble)
			}
		})
		require.NoError(t, err)
	}
	return func() (collected.Points, int) { return collectWithinLimit(t, reader, r) }
}

func collectWithinLimit(t *testing.T, reader sdkmetric.Reader, r metrics.Reading) (collected.Points, int) {
	got := collected.From(t, reader)
	require.LessOrEqual(t, len(got[r.Name]), 1900)
	require.Empty(t, got[r.Name].With(attribute.Bool("otel.metric.overflow", true)))
	return got[r.Name], int(got[metrics.SeriesFolded.Name].Sum())
}

func pointsOf(lists ...[]sample) (points collected.Points) {
	for _, s := range slices.Concat(lists...) {
		points = append(points, collected.Point{Attributes: attribute.NewSet(slices.Clone(s.attrs)...), Value: s.value})
	}
	return points
}

func sum(a, b float64) float64 { return a + b }

// by combines the points that agree in the keys, and leaves out those in which one is folded.
func by(points collected.Points, combine func(a, b float64) float64, keys ...attribute.Key) map[string]float64 {
	results := map[string]float64{}
	for _, p := range points {
		var values []string
		for _, key := range keys {
			v, _ := p.Attributes.Value(key)
			values = append(values, v.AsString())
		}
		if slices.Contains(values, text.Other) {
			continue
		}
		name := strings.Join(values, " ")
		if before, there := results[name]; there {
			p.Value = combine(before, p.Value)
		}
		results[name] = p.Value
	}
	return results
}

func requireRightWherePresent(t *testing.T, want, got map[string]float64) {
	for name, value := range got {
		require.Equal(t, want[name], value, name)
	}
}

func TestEachGroupIsRightWhateverTheShape(t *testing.T) {
	for name, parts := range map[string][][]sample{
		"600 groups":            {partitionsOf("a", shape{600, 1, 12})},
		"1,500 groups":          {partitionsOf("a", shape{1500, 1, 12})},
		"many topics":           {partitionsOf("a", shape{1500, 7, 2})},
		"one partition a topic": {partitionsOf("a", shape{30, 400, 1})},
		"huge among small":      {partitionsOf("a", shape{2, 3, 5000}, shape{1490, 1, 1}, shape{8, 500, 3})},
		"three Watchers":        {partitionsOf("a", shape{500, 2, 6}), partitionsOf("b", shape{500, 1, 12}), partitionsOf("c", shape{500, 3, 1})},
	} {
		t.Run(name, func(t *testing.T) {
			want := pointsOf(parts...)
			for reading, combine := range map[metrics.Reading]func(a, b float64) float64{
				metrics.GroupLag:     sum,
				metrics.GroupTimeLag: func(a, b float64) float64 { return max(a, b) },
				metrics.GroupLead:    func(a, b float64) float64 { return min(a, b) },
			} {
				got, folded := exporting(t, metrics.Watcher, reading, parts...)()
				keys := []attribute.Key{metrics.KeyCluster, metrics.KeyGroup, metrics.KeyTopic, metrics.KeyPartition}
				require.Equal(t, by(want, combine, keys[:2]...), by(got, combine, keys[:2]...), reading.Name)
				requireRightWherePresent(t, by(want, combine, keys[:3]...), by(got, combine, keys[:3]...))
				assert.Positive(t, folded)
				assert.Equal(t, len(want), folded+len(by(got, combine, keys...)))
			}
		})
	}
}

func TestTroubleComesBeforeValue(t *testing.T) {
	samples := partitionsOf("a", shape{3000, 2, 2})
	for i := range samples {
		samples[i].value = 5000
	}
	stopped := samples[len(samples)-400:] // 100 groups, each with one partition to blame
	for i := range stopped {
		stopped[i].value = 5
		stopped[i].trouble.Group = 4
		if i%4 == 0 && i > 0 { // the first group's has an unknown lag
			stopped[i].trouble.Own = 4
		}
	}
	got, _ := exporting(t, metrics.Watcher, metrics.GroupLag, samples)()

	groups := by(got, sum, metrics.KeyGroup)
	assert.Len(t, groups, metrics.MaxSeries)
	requireRightWherePresent(t, by(pointsOf(samples), sum, metrics.KeyGroup), groups)
	assert.Subset(t, groups, by(pointsOf(stopped), sum, metrics.KeyGroup))
	assert.Equal(t, pointsOf(samples).Sum(), got.With(metrics.KeyCluster.String("a")).Sum())
	assert.Equal(t, 5.0, by(got, sum, metrics.KeyGroup, metrics.KeyTopic, metrics.KeyPartition)["group-3000 topic-0 0"])
}

func TestALargeStoppedGroupLeavesRoomForOtherTopics(t *testing.T) {
	samples := partitionsOf("a", shape{1, 1, 5000}, shape{200, 3, 4})
	for i := range 5000 {
		samples[i].trouble = metrics.Trouble{Own: 4, Group: 4}
	}
	got, _ := exporting(t, metrics.Watcher, metrics.GroupLag, samples)()
	assert.Equal(t, by(pointsOf(samples), sum, metrics.KeyGroup, metrics.KeyTopic), by(got, sum, metrics.KeyGroup, metrics.KeyTopic))
}

func TestSeriesStayUntilAnotherIsClearlyWorse(t *testing.T) {
	for _, groups := range []int{600, 2500} {
		samples := partitionsOf("a", shape{groups, 2, 3})
		collect := exporting(t, metrics.Watcher, metrics.GroupLag, samples)
		random := rand.New(rand.NewPCG(1, 2))
		next := func() map[attribute.Distinct]bool {
			points, _ := collect()
			series := map[attribute.Distinct]bool{}
			for _, p := range points {
				series[p.Attributes.Equivalent()] = true
			}
			for i := range samples {
				samples[i].value = float64(random.IntN(300))
			}
			return series
		}
		first := next()
		for range 10 {
			require.True(t, maps.Equal(first, next()), "the series of %d groups have changed", groups)
		}

		for i := range 20 {
			s := &samples[len(samples)-1-60*i]
			own := []attribute.KeyValue{s.attrs[1], s.attrs[2]}
			if i%2 == 0 {
				s.value = 100_000
			} else {
				s.trouble = metrics.Trouble{Own: 1, Group: 1}
				own = append(own, metrics.KeyPartition.String("2"))
			}
			got, _ := collect()
			for _, attr := range own {
				got = got.With(attr)
			}
			require.NotEmpty(t, got)
			require.GreaterOrEqual(t, got.Sum(), s.value)
		}
	}
}

// alike is a number of groups, and how many partitions each has in each status.
type alike struct {
	groups int
	counts map[string]float64
}

func statusesOf(kinds ...alike) (all []sample) {
	statuses := []string{"ok", "unknown", "rewound", "falling_behind", "stopped", "stalled"}
	group := 0
	for _, kind := range kinds {
		worst := 0
		for status := range kind.counts {
			worst = max(worst, slices.Index(statuses, status))
		}
		for range kind.groups {
			group++
			for rank, status := range statuses {
				attrs := []attribute.KeyValue{metrics.KeyCluster.String("a"), metrics.KeyGroup.String(fmt.Sprint(group)), metrics.KeyStatus.String(status)}
				s := sample{series: metrics.NewSeries(attrs...), attrs: attrs, value: kind.counts[status], trouble: metrics.Trouble{Group: uint8(worst)}}
				if s.value > 0 {
					s.trouble.Own = uint8(rank)
				}
				all = append(all, s)
			}
		}
	}
	return all
}

func TestPartitionsByStatus(t *testing.T) {
	healthy := map[string]float64{"ok": 12}
	stopped := map[string]float64{"stopped": 12}
	mixed := map[string]float64{"ok": 11, "stopped": 1}
	behind := map[string]float64{"ok": 11, "falling_behind": 1}
	threeWays := map[string]float64{"ok": 9, "stopped": 2, "stalled": 1}
	for name, c := range map[string]struct {
		kinds []alike
		// How many groups have a series of their worst trouble, a right sum, and a sum that is short.
		worst, right, short int
	}{
		"just past the limit":          {[]alike{{251, healthy}}, 0, 251, 0},
		"600 mixed":                    {[]alike{{600, mixed}}, 600, 600, 0},
		"all just fit":                 {[]alike{{1110, healthy}, {390, mixed}}, 390, 1500, 0},
		"few among very many":          {[]alike{{3700, healthy}, {300, mixed}}, 300, 1500, 0},
		"healthy groups give way":      {[]alike{{750, healthy}, {750, mixed}}, 750, 1142, 0},
		"ok counts give way":           {[]alike{{1500, mixed}}, 1500, 392, 1108},
		"a second trouble gives way":   {[]alike{{900, threeWays}, {600, behind}}, 1500, 0, 1500},
		"more than 1,500 are troubled": {[]alike{{500, healthy}, {1800, stopped}}, 1800, 1800, 0},
		"too many are troubled":        {[]alike{{4000, mixed}}, 1892, 0, 1892},
	} {
		t.Run(name, func(t *testing.T) {
			samples := statusesOf(c.kinds...)
			want := pointsOf(samples)
			got, folded := exporting(t, metrics.Watcher, metrics.GroupPartitions, samples)()

			for status, total := range by(want, sum, metrics.KeyStatus) {
				assert.Equal(t, total, got.With(metrics.KeyStatus.String(status)).Sum(), status)
			}
			own := by(got, sum, metrics.KeyGroup, metrics.KeyStatus)
			requireRightWherePresent(t, by(want, sum, metrics.KeyGroup, metrics.KeyStatus), own)
			assert.Equal(t, len(want), folded+len(own))

			var worst, right, short int
			for _, s := range samples {
				isWorst := s.trouble.Own > 0 && s.trouble.Own == s.trouble.Group
				if isWorst && own[s.attrs[1].Value.AsString()+" "+s.attrs[2].Value.AsString()] > 0 {
					worst++
				}
			}
			for _, total := range by(got, sum, metrics.KeyGroup) {
				if total == 12 {
					right++
				} else {
					short++
				}
			}
			assert.Equal(t, []int{c.worst, c.right, c.short}, []int{worst, right, short})
		})
	}
}

func TestStatusesThatAreNoTroubleGiveWayToSums(t *testing.T) {
	samples := statusesOf(alike{1500, map[string]float64{"ok": 11, "stopped": 1}})
	for i := range samples {
		samples[i].trouble = metrics.Trouble{} // as for an old commit of a topic that is not subscribed
	}
	got, _ := exporting(t, metrics.Watcher, metrics.GroupPartitions, samples)()
	assert.Equal(t, by(pointsOf(samples), sum, metrics.KeyGroup), by(got, sum, metrics.KeyGroup))
}

func TestGroupsInTroubleUseAllTheRoom(t *testing.T) {
	const healthy, troubled = 1000, 1800
	partitions := partitionsOf("a", shape{healthy + troubled, 1, 1})
	var groups []sample
	for i := range partitions {
		s := &partitions[i]
		if i >= healthy {
			s.trouble = metrics.Trouble{Own: 4, Group: 4}
		}
		groups = append(groups, sample{series: metrics.NewSeries(s.attrs[:2]...), attrs: s.attrs[:2], value: s.value, trouble: s.trouble})
	}
	for reading, samples := range map[metrics.Reading][]sample{metrics.GroupLag: partitions, metrics.GroupMembers: groups} {
		got, _ := exporting(t, metrics.Watcher, reading, samples)()
		assert.True(t, maps.Equal(by(pointsOf(samples[healthy:]), sum, metrics.KeyGroup), by(got, sum, metrics.KeyGroup)), reading.Name)
		assert.Equal(t, pointsOf(samples).Sum(), got.Sum())
	}
}

func TestSumsByClientAndByGroup(t *testing.T) {
	for _, clients := range []int{600, 1500, 4000} {
		var samples []sample
		for client := range clients {
			attrs := []attribute.KeyValue{
				metrics.KeyClient.String(fmt.Sprint(client)), metrics.KeyGroup.String(fmt.Sprint(client % 300)), metrics.KeyTopic.String("orders"),
			}
			series := metrics.NewSeries(attrs...)
			for p := range int32(6) {
				samples = append(samples, sample{series: series.Partition(p), attrs: attrs, value: float64(client%17) + float64(p)})
			}
		}
		want := pointsOf(samples)
		got, _ := exporting(t, metrics.Follower, metrics.ConsumerLag, samples)()
		assert.Equal(t, by(want, sum, metrics.KeyGroup), by(got, sum, metrics.KeyGroup))
		requireRightWherePresent(t, by(want, sum, metrics.KeyClient), by(got, sum, metrics.KeyClient))
		assert.GreaterOrEqual(t, len(by(got, sum, metrics.KeyClient)), min(clients, metrics.MaxSeries))
	}
}

func TestRandomShapesStayExactAndWithinTheLimit(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		var parts [][]sample
		for cluster := range 1 + random.IntN(3) {
			parts = append(parts, partitionsOf(fmt.Sprint(cluster), shape{random.IntN(1500), 1 + random.IntN(3), 1 + random.IntN(3)}, shape{3, 1 + random.IntN(40), 20}))
		}
		collect := exporting(t, metrics.Watcher, metrics.GroupLag, parts...)
		for range 3 {
			for _, samples := range parts {
				for i := range samples {
					samples[i].trouble.Own = uint8(random.IntN(6) * random.IntN(2))
				}
			}
			want := pointsOf(parts...)
			got, _ := collect()
			require.Equal(t, by(want, sum, metrics.KeyCluster), by(got, sum, metrics.KeyCluster))
			groups := by(want, sum, metrics.KeyCluster, metrics.KeyGroup)
			kept := by(got, sum, metrics.KeyCluster, metrics.KeyGroup)
			requireRightWherePresent(t, groups, kept)
			require.GreaterOrEqual(t, len(kept), min(len(groups), metrics.MaxSeries))
		}
	}
}

func TestNamesThatLookFoldedAreCountedOnce(t *testing.T) {
	samples := partitionsOf("a", shape{2000, 1, 2})
	for _, name := range [][2]string{{text.Other, "orders"}, {text.Other, text.Other}, {"group-1", text.Other}, {"", "orders"}} {
		attrs := []attribute.KeyValue{metrics.KeyCluster.String("a"), metrics.KeyGroup.String(name[0]), metrics.KeyTopic.String(name[1])}
		samples = append(samples, sample{series: metrics.NewSeries(attrs...).Partition(0), attrs: attrs, value: 1000})
	}
	got, _ := exporting(t, metrics.Watcher, metrics.GroupLag, samples)()
	assert.Equal(t, pointsOf(samples).Sum(), got.Sum())
}
