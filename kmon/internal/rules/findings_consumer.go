package rules

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/causes"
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
	SymptomOf:  []health.Code{health.BrokerUnreachable, health.JoinFailing},
	Advice:     "Check the partitions' leader, that the topic exists, and that this client is allowed to read it.",
})

const (
	adviceOnUndecodableBatch = "The error that polls return says why. If the batch at this offset is too large once decompressed, " +
		"raise kgo.MaxDecompressBatchBytes. If it is corrupt, examine it with kafka-dump-log.sh, and skip it with SetOffsets."
	adviceOnResponseTooLarge = "Raise kgo.BrokerMaxReadBytes above the topic's max.message.bytes. " +
		"A broker sends the first batch whole, however low the fetch limits are."
	adviceOnUnstableOffsets = "A transaction has committed offsets for this group and has not ended. " +
		"Find it with kafka-transactions.sh list, and have it commit or abort."
	adviceOnOffsetOutOfRange = "The log does not have the client's offset, and under kgo.NoResetOffset() or AtCommitted() the client never picks another. " +
		"Find the log's bounds with kafka-get-offsets.sh, and choose where to go on. Then call SetOffsets, or, in a group, " +
		"stop the members and set the group's offsets with kafka-consumer-groups.sh --reset-offsets."
)

// adviceByFetchCause has the causes that the definition's advice does not fit.
var adviceByFetchCause = map[string]string{
	causes.UndecodableBatch:           adviceOnUndecodableBatch,
	causes.ResponseTooLarge:           adviceOnResponseTooLarge,
	kerr.OffsetOutOfRange.Message:     adviceOnOffsetOutOfRange,
	kerr.UnstableOffsetCommit.Message: adviceOnUnstableOffsets,
}

func checkFetchFailing(c *client) []finding.Condition {
	conditions := fromFailures(c.Consumer.Failing, "The client keeps failing to fetch records")
	for i := range conditions {
		conditions[i].Advice = adviceByFetchCause[conditions[i].Cause]
	}
	return conditions
}

var _ = clientFindings.Add(clientFinding{
	Code:       health.PollStalled,
	Rank:       170,
	Severities: []health.Severity{health.Warning},
	Wait:       maxPollIntervalOrStuck,
	Scope:      consumers,
	Check:      checkPollStalled,
	SymptomOf:  []health.Code{health.RecordStuck, health.PromiseBlocked, health.ProduceStalled, health.TransactionStalled, health.RebalanceBlocked},
	Local:      true,
	Probe: finding.Probe[*client]{
		// The user must opt in. One poll can return many thousands of records, and a slow
		// consumer that is restarted before it commits would get the same ones for ever.
		FailsAfter: func(t finding.Thresholds) time.Duration { return t.MaxPollInterval },
		HungSince:  pollHungSince,
		AwaitsPoll: func(*client) bool { return true },
		ExcusedBy:  []finding.KafkaFault{finding.BrokerOutage, finding.CommitOutage},
	},
	Advice: "Put a deadline on the call that the poll loop is waiting for. The location names it; without one, take a goroutine dump, " +
		"and check that the loop has not ended. The member keeps its partitions for as long as this lasts.",
})

func maxPollIntervalOrStuck(t finding.Thresholds, _ *finding.Condition) time.Duration {
	if t.MaxPollInterval > 0 {
		return t.MaxPollInterval
	}
	return t.Stuck
}

func checkPollStalled(c *client) []finding.Condition {
	if c.MaxPollInterval == 0 && awaitsStuckRecord(c, notPollingSince(c)) {
		return nil
	}
	return since(notPollingSince(c), causes.NotPolling, "Records are waiting, but the application is neither polling nor committing.")
}

// notPollingSince goes back to the end of the last poll. Where records are rare, the one that
// the application hangs on has waited for much longer than the next. Marks are looked for
// only while records wait, so that must first have lasted for a moment.
func notPollingSince(c *client) time.Time {
	overdueSince := pollOverdueSince(c)
	if overdueSince.IsZero() || c.age(overdueSince) < c.Grace/3 {
		return overdueSince
	}
	return timing.Earliest(overdueSince, c.details().AwaySince)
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
	if c.At.Before(c.details().MarksUnseenUntil) {
		return time.Time{}
	}
	return pollOverdueSince(c)
}
