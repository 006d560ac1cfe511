//go:build synctests

package lag_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/attribute"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/collected"
	"example.com/kmon/internal/text"
	"example.com/kmon/lag"
)

func pointsByGroup(points collected.Points) map[string]collected.Points {
	groups := map[string]collected.Points{}
	for _, p := range points {
		name, _ := p.Attributes.Value(metrics.KeyGroup)
		groups[name.AsString()] = append(groups[name.AsString()], p)
	}
	return groups
}

func statusOf(s lag.Status) attribute.KeyValue { return metrics.KeyStatus.String(string(s)) }

func TestEachOfManyGroupsHasItsOwnTotals(t *testing.T) {
	for _, n := range []int{600, 1500} {
		withCluster(t, 12, func(t *testing.T, f *fixture) {
			for p := range int32(12) {
				f.produce(p, 20)
			}
			for i := range n {
				f.commit(fmt.Sprint("group-", i), slices.Repeat([]int64{int64(i % 21)}, 12)...)
			}
			f.startWatcher()
			got := collected.From(t, f.Reader)
			require.NotEmpty(t, got[metrics.SeriesFolded.Name].With(metrics.KeyMetric.String(metrics.GroupLag.Name)))

			lags := pointsByGroup(got[metrics.GroupLag.Name])
			leads := pointsByGroup(got[metrics.GroupLead.Name])
			statuses := pointsByGroup(got[metrics.GroupPartitions.Name])
			members := pointsByGroup(got[metrics.GroupMembers.Name])
			require.Len(t, f.Groups(), n)
			for _, g := range f.Groups() {
				require.NotEmpty(t, lags[g.Name], g.Name)
				require.EqualValues(t, *g.Lag, lags[g.Name].Sum(), g.Name)
				require.NotEmpty(t, leads[g.Name], g.Name)
				require.EqualValues(t, *g.Partitions[0].Lead, leads[g.Name][0].Value, g.Name)
				require.EqualValues(t, 12, statuses[g.Name].With(statusOf(g.Status)).Sum(), g.Name)
				require.Len(t, members[g.Name], 1, g.Name)
			}
		})
	}
}

func TestAStoppedGroupOutranksHealthyOnesWithMoreLag(t *testing.T) {
	const healthy = 1600
	withCluster(t, 2, func(t *testing.T, f *fixture) {
		f.write(f.admin, 5, kgo.Record{Partition: 1, Timestamp: time.Now().Add(-time.Hour)})
		f.produce(0, 5000)
		f.commit("stopped", 5000, 0)
		commitHealthy := func(offset int64) {
			for i := range healthy {
				f.commit(fmt.Sprint("group-", i), offset, 5)
			}
		}
		commitHealthy(1)
		f.startWatcher()
		commitHealthy(2)
		require.NoError(t, f.Sample(t.Context()))
		require.Equal(t, lag.Stopped, f.group("stopped").Status)
		require.Equal(t, lag.OK, f.group("group-0").Status)

		stopped := metrics.KeyGroup.String("stopped")
		got := collected.From(t, f.Reader)
		for _, r := range []metrics.Reading{
			metrics.GroupLag, metrics.GroupLead, metrics.GroupTimeLag, metrics.GroupPartitions, metrics.GroupMembers, metrics.GroupIdle,
		} {
			assert.NotEmpty(t, got[r.Name].With(metrics.KeyGroup.String(text.Other)), r.Name)
			assert.NotEmpty(t, got[r.Name].With(stopped), r.Name)
		}
		f.RequireMetric(metrics.GroupLag.Name, 5, stopped, metrics.KeyPartition.String("1"))
		f.RequireMetric(metrics.GroupLag.Name, 5+healthy*4998)
		f.RequireMetric(metrics.GroupPartitions.Name, 1, stopped, statusOf(lag.Stopped))
		f.RequireMetric(metrics.GroupPartitions.Name, 1+2*healthy, statusOf(lag.OK))
	})
}
