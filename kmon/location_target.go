package kmon

import (
	"example.com/kmon/hooks"
	"example.com/kmon/internal/bridge/detail"
	"example.com/kmon/internal/bridge/tracking"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/stacktag"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/locate"
)

// A targetFunc says what identifies the goroutine that a finding is about, or returns nil if
// nothing does. It is called just before each profile, with no lock held, and is given the facts
// of the finding's client.
type targetFunc func(*Monitor, health.Finding, hooks.Facts) locate.Target

// targetFuncOf returns nil for the findings that have no location.
func targetFuncOf(code health.Code) targetFunc {
	switch code {
	case health.PromiseBlocked:
		return promiseTarget
	case health.RebalanceBlocked:
		return rebalanceTarget
	case health.PollStalled:
		return pollTarget
	case health.RecordStuck:
		return jobTarget
	default:
		return nil
	}
}

func promiseTarget(*Monitor, health.Finding, hooks.Facts) locate.Target { return locate.Promise{} }

func rebalanceTarget(_ *Monitor, f health.Finding, client hooks.Facts) locate.Target {
	target := locate.Rebalance{Client: f.Client}
	if c := client.Consumer; c != nil {
		target.OutsidePoll = !detail.Of(&client).AwaySince.IsZero() || !c.OverdueSince.IsZero()
	}
	return target
}

func pollTarget(_ *Monitor, f health.Finding, _ hooks.Facts) locate.Target {
	return locate.PollLoop{Client: f.Client}
}

// jobTarget leaves out a record that keeps failing, since an attempt that will soon end is stuck nowhere.
func jobTarget(m *Monitor, f health.Finding, _ hooks.Facts) locate.Target {
	if f.Cause != causes.Running {
		return nil
	}
	for _, c := range tracking.Read(m.tracker) {
		if c.Name != f.Client || c.Tracker == nil {
			continue
		}
		if tag, calls := c.Tracker.TagOf(f.Topic, f.Partitions[0], *f.Offset); tag != stacktag.None {
			return locate.Tagged{Tag: tag, Calls: calls}
		}
	}
	return nil
}
