package hooks

import (
	"maps"
	"slices"
	"time"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/text"
)

// collect exports the same facts that Tracker.Facts gives.
func (t *Tracker) collect(out *metrics.Collection) {
	for _, c := range t.open() {
		f := c.facts()
		c.reportPolled()
		c.recorder.flush()
		exportSender(out, c.recorder.client, &f.Sender, f.At)
		if f.Consumer != nil {
			exportConsumer(out, c.recorder.consumer, f.Consumer, f.At)
		}
		if f.Jobs != nil {
			out.Int(metrics.JobsUnfinished, c.recorder.consumer, f.Jobs.Unfinished)
			out.Age(metrics.JobAge, c.recorder.consumer, f.Jobs.OldestAddedAt, f.At)
		}
		if f.Member != nil && f.Member.Heartbeat != Unknown {
			exportMember(out, c.recorder.consumer, f.Member, f.At)
		}
	}
}

func exportSender(out *metrics.Collection, s *metrics.Series, f *Sender, now time.Time) {
	if f.State != Unknown {
		out.Bool(metrics.SenderAlive, s, f.State != Stuck)
		out.Age(metrics.SenderAge, s, f.PendingSince, now)
	}
	if f.InFlight != nil {
		out.Int(metrics.SenderInFlight, s, *f.InFlight)
	}
	out.Int(metrics.BufferRecords, s, f.BufferedRecords)
	if f.MaxBufferedRecords > 0 {
		out.Int(metrics.BufferRecordLimit, s, f.MaxBufferedRecords)
	}
	out.Int(metrics.BufferBytes, s, f.BufferedBytes)
	if f.MaxBufferedBytes > 0 {
		out.Int(metrics.BufferByteLimit, s, f.MaxBufferedBytes)
	}
}

func exportConsumer(out *metrics.Collection, s *metrics.Series, f *Consumer, now time.Time) {
	out.Age(metrics.PollOverdue, s, f.OverdueSince, now)
	if !f.PolledAt.IsZero() {
		out.Age(metrics.PollAge, s, f.PolledAt, now)
	}
}

func exportMember(out *metrics.Collection, s *metrics.Series, f *Member, now time.Time) {
	out.Bool(metrics.HeartbeatAlive, s, f.Heartbeat != Stuck)
	if !f.AcceptedAt.IsZero() {
		out.Age(metrics.HeartbeatAge, s, f.AcceptedAt, now)
	}
	var start time.Time
	if f.Rebalancing != nil {
		start = f.Rebalancing.Start
	}
	out.Age(metrics.RebalanceAge, s, start, now)
	for _, topic := range slices.Sorted(maps.Keys(f.Owned)) {
		out.Int(metrics.PartitionsOwned, s.With(metrics.KeyTopic.String(topic)), int64(len(f.Owned[topic])))
	}
	if _, pastTheLimit := f.Owned[text.Other]; pastTheLimit {
		out.Folded(metrics.PartitionsOwned, 1)
	}
	if a := f.Assignment; a != nil {
		out.Int(metrics.AssignmentMembers, s, int64(len(a.Members)))
		out.Int(metrics.AssignmentIdle, s, int64(a.Idle))
		out.Int(metrics.AssignmentSpread, s, int64(a.Spread))
		out.Float(metrics.AssignmentUsable, s, a.Usable)
	}
}
