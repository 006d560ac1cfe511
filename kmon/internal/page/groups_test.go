package page

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/lag"
)

func waiting(index int32, status lag.Status, timeLag lag.Seconds) lag.Partition {
	return lag.Partition{Topic: "t", Partition: index, Status: status, TimeLag: &timeLag, Uncommitted: &lag.Uncommitted{Waited: timeLag}}
}

func TestAGroupsWorstPartitions(t *testing.T) {
	unread := waiting(9, lag.Stopped, 9999)
	unread.Cause = "not_subscribed"
	unread.Uncommitted = nil
	mixed := []lag.Partition{
		waiting(0, lag.OK, 60), waiting(1, lag.OK, 61), waiting(2, lag.Stopped, 30), waiting(3, lag.Stalled, 400),
		waiting(4, lag.Stalled, 500), {Partition: 5, Status: lag.Unknown}, unread,
	}
	for name, c := range map[string]struct {
		group lag.Group
		want  []int32
	}{
		"no limit":      {lag.Group{State: "Stable", Partitions: mixed}, []int32{4, 3, 2, 5}},
		"a limit":       {lag.Group{State: "Stable", Partitions: mixed, MaxTimeLag: new(lag.Seconds(60))}, []int32{4, 3, 1, 2, 5}},
		"not described": {lag.Group{Partitions: []lag.Partition{{Status: lag.Unknown}}}, nil},
	} {
		var shown []int32
		for _, p := range (&Group{Group: &c.group}).WorstPartitions().Items {
			shown = append(shown, p.Partition.Partition)
		}
		assert.Equal(t, c.want, shown, name)
	}
}

func TestAWatchedPartitionsRow(t *testing.T) {
	members := []lag.Member{{ID: "a", Host: "/10.0.0.1"}, {ID: "b", InstanceID: "<i>", Host: "/10.0.0.2"}}
	for want, p := range map[string]lag.Partition{
		"t 0 | stopped no_members | – | – | 0 | 1,000 | – |": {Status: lag.Stopped, Cause: "no_members", Offset: new(int64(0)), Lag: new(int64(1000))},
		"t 0 | ok over its time lag limit | <i> b | 10.0.0.2 | 1234567 | – | 7 min 0 s |": {
			Status: lag.OK, Owner: "b", Offset: new(int64(1234567)), TimeLag: new(lag.Seconds(420)), Uncommitted: &lag.Uncommitted{Waited: 420},
		},
	} {
		p.Topic = "t"
		group := lag.Group{State: "Stable", Members: members, MaxTimeLag: new(lag.Seconds(60)), Partitions: []lag.Partition{p}}
		assert.Contains(t, visibleText(t, &Data{Groups: []lag.Group{group}}), want)
	}
}

// manyGroups returns stopped groups of 20 partitions each, and then one that is ok but over its limit.
func manyGroups(n int) (groups []lag.Group) {
	for i := range n {
		group := lag.Group{Name: fmt.Sprint("group-", i), State: "Empty", Status: lag.Stopped, MaxTimeLag: new(lag.Seconds(3600))}
		for index := range int32(20) {
			group.Partitions = append(group.Partitions, waiting(index, lag.Stopped, lag.Seconds(index)))
		}
		groups = append(groups, group)
	}
	late := lag.Group{Name: "late", State: "Stable", Status: lag.OK, MaxTimeLag: new(lag.Seconds(60)), Partitions: []lag.Partition{waiting(0, lag.OK, 90)}}
	return append(groups, late)
}

func TestThousandsOfGroupsMakeASmallPage(t *testing.T) {
	text := visibleText(t, &Data{Groups: manyGroups(5000)})
	assert.Regexp(t, `late .* limit 1 min 0 s .* group-0 .* t 19 .* t 15 .* 15 more in trouble.* 4,951 more`, text)
	assert.Equal(t, 1+(maxGroups-1)*maxGroupPartitions, strings.Count(text, " t "))
}

func BenchmarkThousandsOfGroups(b *testing.B) {
	renderer, err := New()
	require.NoError(b, err)
	data := &Data{Groups: manyGroups(5000)}
	var body []byte
	for b.Loop() {
		body, err = renderer.Render(data)
	}
	require.NoError(b, err)
	b.ReportMetric(float64(len(body)), "bytes/page")
}
