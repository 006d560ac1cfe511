package rules

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/causes"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
	"example.com/kmon/lag"
)

var _ = clientFindings.Add(clientFinding{
	Code:       health.PartitionStalled,
	Rank:       180,
	Severities: []health.Severity{health.Warning, health.Info},
	Wait:       finding.AlreadyWaited,
	Scope:      consumers,
	Check:      checkPartitionStalled,
	SymptomOf: []health.Code{
		health.RecordStuck, health.PromiseBlocked, health.TransactionStalled, health.ProduceStalled, health.CommitFailing,
		health.HeartbeatFailing, health.MemberStopped, health.RebalanceBlocked, health.RebalanceSlow, health.FetchFailing,
	},
	Advice: "Look at the partition's stages and offsets in the Report, and at the errors that the application's polls return.",
})

// A stall describes one cause of partition_stalled.
type stall struct {
	status   lag.Status
	cause    string
	severity health.Severity
	seen     string // a sentence without its full stop
	advice   string
}

// anyOtherCause keeps a stall from going unreported because its cause is not listed.
const anyOtherCause = ""

const adviceOnErrors = "Look at the errors that the application's polls return, and at kmon.request.errors for this client."

// stalls are in order of precedence, since a topic has one finding. A hung handler
// comes before what it may bring about, and every warning before any info.
var stalls = []stall{
	{
		lag.Stalled, causes.UndecodableBatch, health.Warning,
		"The client cannot decode the next batch", adviceOnUndecodableBatch,
	},
	{
		lag.Stalled, causes.RecordStuck, health.Warning,
		"The application has not finished a record", "See the finding record_stuck, which says whether its handler is running, failing or not started.",
	},
	{
		lag.Stalled, causes.Repeating, health.Warning,
		"The application keeps going back to the same record, by seeking or by aborting its transaction",
		"Look for the error that the record at this offset, or one polled with it, keeps causing. Mend the handler, or set the record aside and go on.",
	},
	{
		lag.Stalled, causes.NotCommitting, health.Warning,
		"The application has polled records, but has stopped marking or committing them",
		"Take a goroutine dump to see what the handler of the record at this offset is waiting for, and put a deadline on that call.",
	},
	{
		lag.Stalled, causes.ResponseTooLarge, health.Warning,
		"The broker's responses are over the client's limit", adviceOnResponseTooLarge,
	},
	{
		lag.Stalled, causes.StaleFollower, health.Warning,
		"The consumer fetches from a follower that no longer gets the leader's records",
		"Check that broker's replica fetchers and the partition's in-sync replicas. A restarted consumer asks the leader for another replica.",
	},
	{
		lag.Stalled, causes.NotPolling, health.Warning,
		"Records wait in the client's buffer, but no poll returns any",
		"Take a goroutine dump to see what the poll loop is doing. A poll whose context has ended returns at once, without records.",
	},
	{
		lag.Stalled, causes.FetchFailing, health.Warning,
		"Records are waiting, and the client's fetches fail or go unanswered", adviceOnErrors,
	},
	{
		lag.Unknown, causes.FetchFailing, health.Warning,
		"The client's fetches fail or go unanswered", adviceOnErrors,
	},
	{
		lag.Stalled, causes.NoRecords, health.Warning,
		"Records are waiting and the client asks for them, but the broker sends none",
		"Check the broker's log and its remote storage. If other partitions fill each response, raise kgo.FetchMaxBytes.",
	},
	{
		lag.Stalled, kerr.UnstableOffsetCommit.Message, health.Warning,
		"Records are waiting, but the member cannot learn where to start", adviceOnUnstableOffsets,
	},
	{
		lag.Stalled, causes.NotFetched, health.Warning,
		"Records are waiting, but the client sends no fetch for them",
		"Look for an OnPartitionsAssigned or AdjustFetchOffsetsFn callback that is blocked, and at the errors that the application's polls return.",
	},
	{
		lag.Stalled, anyOtherCause, health.Warning,
		"Records are waiting, but the consumer's position is not moving", adviceOnErrors,
	},
	{
		lag.Stalled, causes.Paused, health.Info,
		"Records are waiting, and the application has paused fetching them",
		"Resume the partitions, unless the pause is meant to last. A pause stays in force after a rebalance.",
	},
	{
		lag.Unknown, causes.NotCommitting, health.Info,
		"Polled records are neither marked nor committed, and kmon cannot tell yet whether that is normal for this consumer",
		"If the consumer commits seldom, or keeps its offsets elsewhere, do nothing. Otherwise look for a handler that hangs on the record at this offset.",
	},
	{
		lag.Unknown, causes.NotFetched, health.Info,
		"The client sends no fetch, and kmon cannot tell whether records are waiting",
		"Look for an OnPartitionsAssigned or AdjustFetchOffsetsFn callback that is blocked.",
	},
}

// notReported is the place in stalls of a partition that has no finding.
var notReported = len(stalls)

// stallOf returns a partition's place in stalls.
func stallOf(p *lag.Partition) int {
	waitsItsTurn := p.Cause == causes.Buffered
	if p.Since.IsZero() || waitsItsTurn || p.Cause == causes.BlockedByTransaction {
		return notReported
	}
	for i := range stalls {
		if stalls[i].status == p.Status && stalls[i].cause == p.Cause {
			return i
		}
	}
	if p.Status == lag.Stalled {
		return slices.IndexFunc(stalls, func(s stall) bool { return s.cause == anyOtherCause })
	}
	return notReported
}

var stalledPartitions = fromLag(checkStalledPartitions)

func checkStalledPartitions(consumer *lag.Consumer, _ finding.Thresholds) []finding.Condition {
	isStalled := func(p *lag.Partition) bool { return stallOf(p) != notReported }
	return byTopic(consumer.Partitions, isStalled, describeStall)
}

// describeStall names only the partitions that have the cause which comes first.
func describeStall(condition *finding.Condition, stalled []*lag.Partition) {
	first := notReported
	for _, p := range stalled {
		first = min(first, stallOf(p))
	}
	others := len(stalled)
	stalled = slices.DeleteFunc(stalled, func(p *lag.Partition) bool { return stallOf(p) != first })
	others -= len(stalled)

	totals := totalLag(stalled)
	condition.Partitions = indexesOf(stalled)
	condition.Offset = stalled[0].Offset
	condition.Cause = stalled[0].Cause
	condition.Severity = stalls[first].severity
	condition.Advice = stalls[first].advice
	condition.Since = totals.since
	condition.Message = fmt.Sprintf("%s%s. The cause is %s. %s", stalls[first].seen, describePlace(condition), condition.Cause, totals.sentence())
	if inApplication(condition.Cause) && totals.unfinished > 0 {
		condition.Message += fmt.Sprintf(" The application has %d unfinished offsets.", totals.unfinished)
	}
	if others > 0 {
		condition.Message += fmt.Sprintf(" The Report has other causes for %d more of the topic's partitions.", others)
	}
}

func inApplication(cause string) bool {
	return cause == causes.RecordStuck || cause == causes.NotCommitting || cause == causes.Repeating
}

// checkPartitionStalled leaves out the stalls that another finding describes better.
func checkPartitionStalled(c *client) []finding.Condition {
	var conditions []finding.Condition
	for _, condition := range stalledPartitions(c) {
		outdated := inApplication(condition.Cause) && recoversFromStuckRecord(c)
		if outdated || followsFromPolls(c, &condition) || awaitsStuckRecord(c, condition.Since) {
			continue
		}
		// A handler that produces cannot finish its record, whichever topic it writes to.
		if inApplication(condition.Cause) && len(c.Sender.Stalled) > 0 {
			condition.Link = finding.Linked
		}
		conditions = append(conditions, condition)
	}
	return conditions
}

// followsFromPolls reports whether the application has stopped polling altogether, which
// poll_stalled reports, or is within the time that the user allows between two polls.
func followsFromPolls(c *client, condition *finding.Condition) bool {
	noPollSince := c.Consumer.PolledAt.Before(condition.Since.Add(c.Grace))
	if condition.Cause == causes.NotCommitting && noPollSince && c.age(condition.Since) < c.MaxPollInterval {
		return true
	}
	if !pollsHaveStalled(c) {
		// After a long poll, the commit and the next reading of the lag are still to come.
		return c.age(c.pollsStalledAt) < c.Grace/2 && condition.Cause != causes.Paused
	}
	// A worker that hung first, and then blocked the poll loop, is the better lead.
	cameFirst := inApplication(condition.Cause) && condition.Since.Before(notPollingSince(c).Add(-c.Grace))
	return !cameFirst
}

// pollsHaveStalled is true from a little before poll_stalled is reported.
func pollsHaveStalled(c *client) bool {
	since := notPollingSince(c)
	return !since.IsZero() && c.age(since) >= c.Stuck-c.Grace
}

var _ = clientFindings.Add(clientFinding{
	Code:       health.BlockedByTransaction,
	Rank:       185,
	Severities: []health.Severity{health.Warning},
	Wait:       finding.AlreadyWaited,
	Scope:      consumers,
	Check:      fromLag(checkBlockedByTransaction),
	Advice:     adviceOnOpenTransaction,
})

const adviceOnOpenTransaction = "This consumer is not at fault. Find the producer whose transaction begins at this offset, " +
	"with kafka-transactions.sh describe-producers, and have it commit or abort."

func checkBlockedByTransaction(consumer *lag.Consumer, _ finding.Thresholds) []finding.Condition {
	isBlocked := func(p *lag.Partition) bool { return p.Status == lag.Stalled && p.Cause == causes.BlockedByTransaction }
	return byTopic(consumer.Partitions, isBlocked, func(condition *finding.Condition, blocked []*lag.Partition) {
		totals := totalLag(blocked)
		condition.Cause = causes.BlockedByTransaction
		condition.Since = totals.since
		condition.Offset = blocked[0].End
		condition.Message = fmt.Sprintf("An upstream transaction is still open, and holds back %d offsets from this read_committed consumer%s.",
			totals.held, describePlace(condition))
	})
}
