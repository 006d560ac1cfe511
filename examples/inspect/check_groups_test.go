package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/lag"
)

func waitingPartition(status lag.Status, cause string, seconds lag.Seconds) lag.Partition {
	return lag.Partition{Topic: topic, Owner: "m", Status: status, Cause: cause, Lag: new(int64(6)), Offset: new(int64(4)), TimeLag: &seconds}
}

func TestEachPartitionIsJudged(t *testing.T) {
	const young, old = 20, 660
	ageless := waitingPartition(lag.OK, "", 0)
	ageless.TimeLag = nil
	uncommitted := waitingPartition(lag.OK, causeNoCommit, old)
	uncommitted.NoCommit = true
	overtaken := waitingPartition(lag.OK, "", young)
	overtaken.Skipped = 3
	certain := func(p lag.Partition, seconds lag.Seconds) lag.Partition {
		p.Uncommitted = &lag.Uncommitted{Offset: 4, Waited: seconds}
		return p
	}
	youngRecord := certain(waitingPartition(lag.OK, "", young), young)
	eventTime := certain(waitingPartition(lag.OK, "", old), young)
	held := lag.Partition{Status: lag.OK, Lag: new(int64(0)), Offset: new(int64(4)), Stages: &lag.Stages{Held: 2}}

	for name, c := range map[string]struct {
		partition lag.Partition
		limit     *lag.Seconds
		moved     bool
		want      string
	}{
		"a young record":                       {partition: waitingPartition(lag.OK, "", young), want: "healthy "},
		"a young record over the limit":        {partition: youngRecord, limit: new(lag.Seconds(10)), want: "trouble time_lag_exceeded"},
		"an event time over the limit":         {partition: eventTime, limit: new(lag.Seconds(60)), want: "undecided time_lag_unknown"},
		"a new record that is never committed": {partition: certain(uncommitted, young), limit: new(lag.Seconds(10)), want: "trouble time_lag_exceeded"},
		"a transaction over the limit":         {partition: certain(held, young), limit: new(lag.Seconds(10)), want: "trouble time_lag_exceeded"},
		"catching up":                          {partition: waitingPartition(lag.OK, "", old), moved: true, want: "healthy "},
		"an old record that stands still":      {partition: waitingPartition(lag.Unknown, causeTooEarly, old), want: "trouble commit_not_moving"},
		"an empty group that may restart":      {partition: waitingPartition(lag.Unknown, causeTooEarly, young), want: "undecided too_early"},
		"a stopped group":                      {partition: waitingPartition(lag.Stopped, "no_members", old), want: "trouble group_stopped"},
		"a batch job within its limit":         {partition: waitingPartition(lag.Stopped, "no_members", old), limit: new(lag.Seconds(3600)), want: "healthy "},
		"a topic that the group left":          {partition: waitingPartition(lag.Stopped, causeNotSubscribed, old), want: "healthy "},
		"a failed request":                     {partition: lag.Partition{Status: lag.Unknown, Cause: "dial_failed"}, want: "undecided dial_failed"},
		"records lost to retention":            {partition: overtaken, want: "trouble records_skipped"},
		"an owner that has never committed":    {partition: uncommitted, limit: new(lag.Seconds(10)), want: "undecided no_commit"},
		"a record of unknown age":              {partition: ageless, want: "undecided time_lag_unknown"},
		"an unknown age and a moving commit":   {partition: ageless, moved: true, want: "healthy "},
		"an unknown age against a limit":       {partition: ageless, moved: true, limit: new(lag.Seconds(10)), want: "undecided time_lag_unknown"},
		"a transaction that stays open":        {partition: held, want: "undecided open_transaction"},
		"transactions that follow each other":  {partition: held, moved: true, want: "healthy "},
	} {
		group := lag.Group{Name: "mail", MaxTimeLag: c.limit, Partitions: []lag.Partition{c.partition}}
		judge := newGroupJudge([]lag.Group{group})
		judge.watchedFor = defaultWatch
		if c.moved {
			c.partition.Offset = new(*c.partition.Offset + 1)
		}
		got := judge.judge(group, c.partition)
		assert.Equal(t, c.want, string(got.Result)+" "+got.Code, name)
	}
}

func TestAGroupHasOneReasonOfAKindAboutItsLongestWait(t *testing.T) {
	longest := waitingPartition(lag.Unknown, causeTooEarly, 660)
	longest.Partition = 1
	groups := []lag.Group{
		{Name: "connect", State: "Stable", Status: lag.Unknown, Cause: causeNotConsumerGroup},
		{Name: "mail", State: "Stable", Partitions: []lag.Partition{waitingPartition(lag.Unknown, causeTooEarly, 400), longest}},
	}
	judge := newGroupJudge(groups)
	judge.watchedFor = 15 * time.Second
	reasons := judge.reasons(groups)
	require.Len(t, reasons, 1)
	assert.Equal(t, "In partition 1 of orders, the record at offset 4 has waited 11m0s, and the commit did not move in 15s. "+
		"The same goes for 1 more partition.", reasons[0].Message)
}
