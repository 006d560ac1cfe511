package rules

import (
	"time"

	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

var _ = clientFindings.Add(clientFinding{
	Code:       health.FetchFailing,
	Rank:       160,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.AlreadyWaited,
	Scope:      consumers,
	Check:      checkFetchFailing,
	SymptomOf:  []health.Code{health.BrokerUnreachable},
	Advice:     "Check the partitions' leader, that the topic exists, and that this client is allowed to read it.",
})

func checkFetchFailing(c *client) []finding.Condition {
	return fromFailures(c.Consumer.Failing, "The client keeps failing to fetch records")
}

var _ = clientFindings.Add(clientFinding{
	Code:       health.PollStalled,
	Rank:       170,
	Severities: []health.Severity{health.Warning},
	Wait:       maxPollIntervalOrStuck,
	Scope:      consumers,
	Check:      checkPollStalled,
	SymptomOf:  []health.Code{health.PromiseBlocked, health.ProduceStalled, health.TransactionStalled, health.RebalanceBlocked},
	Local:      true,
	Probe: finding.Probe[*client]{
		// The user must opt in. One poll can return many thousands of records, and a slow
		// consumer that is restarted before it commits would get the same ones for ever.
		FailsAfter: func(t finding.Thresholds) time.Duration { return t.MaxPollInterval },
		HungSince:  pollHungSince,
		AwaitsPoll: func(*client) bool { return true },
		ExcusedBy:  []finding.KafkaFault{finding.BrokerOutage, finding.CommitOutage},
	},
	Advice: "Take a goroutine dump to see what the poll loop is waiting for. The member keeps its partitions for as long as this lasts.",
})

func maxPollIntervalOrStuck(t finding.Thresholds, _ *finding.Condition) time.Duration {
	if t.MaxPollInterval > 0 {
		return t.MaxPollInterval
	}
	return t.Stuck
}

func checkPollStalled(c *client) []finding.Condition {
	return since(pollOverdueSince(c), "not_polling", "Records are waiting, but the application is neither polling nor committing.")
}

// pollOverdueSince returns since when the application has left records waiting, or
// zero. They wait in the buffer or, if the client fetches only while it is being
// polled, at the broker.
func pollOverdueSince(c *client) time.Time {
	atBrokerSince := c.lag.unfetchedSince
	if atBrokerSince.IsZero() || !c.Consumer.FetchesOnPoll {
		return c.Consumer.OverdueSince
	}
	return timing.Earliest(c.Consumer.OverdueSince, timing.Latest(atBrokerSince, c.Consumer.PolledAt))
}

// pollHungSince is zero while the application may be marking records of revoked
// partitions, because franz-go ignores those marks and they would not show.
func pollHungSince(c *client) time.Time {
	if c.At.Before(c.Consumer.MarksUnseenUntil) {
		return time.Time{}
	}
	return pollOverdueSince(c)
}
