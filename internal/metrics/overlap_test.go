package metrics_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/collected"
)

// fromOneCluster collects a metric from one Watcher for each list, all with one given name.
func fromOneCluster(t *testing.T, r metrics.Reading, lists ...[]sample) collected.Points {
	provider, reader := newProvider()
	for _, samples := range lists {
		m, err := metrics.NewMeter(provider, metrics.Watcher, nil)
		require.NoError(t, err)
		require.Equal(t, "a", m.NameCluster("a", "seed"))
		m.Start(func(out *metrics.Collection) {
			for _, s := range samples {
				out.Ranked(r, s.series, s.value, s.trouble)
			}
		})
	}
	points, _ := collectWithinLimit(t, reader, r)
	return points
}

func TestWhatTwoPartsOfAClusterReportCountsOnce(t *testing.T) {
	for _, groups := range []int{4, 1500} {
		some := partitionsOf("a", shape{groups / 2, 2, 3})
		all := partitionsOf("a", shape{groups, 2, 3})
		all[0].value += 100
		got := fromOneCluster(t, metrics.GroupLag, some, all)
		assert.Equal(t, by(pointsOf(all), sum, metrics.KeyGroup), by(got, sum, metrics.KeyGroup))
	}
}

func TestAGroupsStatusesComeFromThePartThatSeesTheWorst(t *testing.T) {
	healthy := statusesOf(alike{1, map[string]float64{"ok": 12}})
	troubled := statusesOf(alike{1, map[string]float64{"ok": 11, "stopped": 1}})
	for _, parts := range [][][]sample{{healthy, troubled}, {troubled, healthy}} {
		got := fromOneCluster(t, metrics.GroupPartitions, parts...)
		assert.Equal(t, by(pointsOf(troubled), sum, metrics.KeyStatus), by(got, sum, metrics.KeyStatus))
	}
}

func TestASharedNameIsTakenUntilItsLastHolderReleasesIt(t *testing.T) {
	var names metrics.Names
	releaseFirst := names.Share("main")
	releaseSecond := names.Share("main")
	releaseFirst()
	releaseFirst()
	name, _ := names.Claim("main")
	assert.Equal(t, "main-2", name)
	releaseSecond()
	name, _ = names.Claim("main")
	assert.Equal(t, "main", name)
}
