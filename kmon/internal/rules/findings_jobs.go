package rules

import (
	"fmt"
	"slices"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

// tracked is the scope of the checks that need Facts.Jobs.
var tracked = finding.Scope[*client]{
	Includes: func(c *client) bool { return c.Jobs != nil },
	Group:    (*client).group,
}

var _ = clientFindings.Add(clientFinding{
	Code:       health.RecordStuck,
	Rank:       85,
	Severities: []health.Severity{health.Warning},
	Wait:       finding.AlreadyWaited,
	Scope:      tracked,
	Check:      checkRecordStuck,
	SymptomOf:  []health.Code{health.PromiseBlocked, health.ProduceStalled, health.TransactionStalled},
	Advice:     "Look at what the handler waits for at the finding's location, or in a goroutine dump if there is none, and put a deadline on that call.",
})

// stuckCauses are in order of precedence, since a topic has one finding. A record that has
// not started is often only queued behind one of the others.
var stuckCauses = []string{causes.Running, causes.Failing, causes.NotStarted}

func checkRecordStuck(c *client) []finding.Condition {
	var conditions []finding.Condition
	var stuck []hooks.Job
	waiting := c.Jobs.Waiting
	for i, job := range waiting {
		if c.isStuck(job) {
			stuck = append(stuck, job)
		}
		topicEnds := i+1 == len(waiting) || waiting[i+1].Topic != job.Topic
		if topicEnds && len(stuck) > 0 {
			conditions = append(conditions, describeStuck(c, stuck))
			stuck = nil
		}
	}
	return conditions
}

// stuckCause calls a record that has failed before running only once its present attempt has
// taken much of its time. The cause would otherwise change with each retry.
func stuckCause(c *client, job hooks.Job) string {
	attemptHangs := timing.Age(job.RunningSince, c.At) >= min(c.Stuck, c.age(job.Since)/2)
	switch {
	case job.Attempts == 0:
		return causes.NotStarted
	case job.ErrorType == "", attemptHangs:
		return causes.Running
	default:
		return causes.Failing
	}
}

// describeStuck names only the partitions that have the cause which comes first.
func describeStuck(c *client, stuck []hooks.Job) finding.Condition {
	rank := len(stuckCauses)
	for _, job := range stuck {
		rank = min(rank, slices.Index(stuckCauses, stuckCause(c, job)))
	}
	condition := finding.Condition{Cause: stuckCauses[rank], Topic: stuck[0].Topic}
	others := len(stuck)
	stuck = slices.DeleteFunc(stuck, func(job hooks.Job) bool { return stuckCause(c, job) != condition.Cause })
	others -= len(stuck)
	for _, job := range stuck {
		condition.Partitions = append(condition.Partitions, job.Partition)
		condition.Since = timing.Earliest(condition.Since, job.Since)
	}

	first := stuck[0]
	condition.Offset = new(first.Offset)
	condition.Message = fmt.Sprintf("A record has been unfinished for %v%s. ", c.age(first.Since).Round(time.Second), describePlace(&condition))
	switch condition.Cause {
	case causes.Running:
		condition.Message += fmt.Sprintf("Its handler is still running, in attempt %d.", first.Attempts)
	case causes.Failing:
		condition.Message += fmt.Sprintf("It has had %s, and the last error was of type %s.", countAttempts(first.Attempts), first.ErrorType)
		condition.Advice = "Look for this record's error in the application's log. Mend the cause and call Do again, or set the record aside and call Drop."
	default:
		condition.Message += "It has had 0 attempts, since Do has not been called."
		condition.Advice = "Look for a worker that has exited or hangs, and for a path that passes over a job without calling its Do or Drop."
	}
	if others > 0 {
		condition.Message += fmt.Sprintf(" The Report has stuck records with other causes in %d more of the topic's partitions.", others)
	}
	// A handler that produces cannot finish its record, whichever topic it writes to.
	if len(c.Sender.Stalled) > 0 {
		condition.Link = finding.Linked
	}
	return condition
}

func (c *client) isStuck(job hooks.Job) bool { return c.age(job.Since) >= c.Stuck }

func hasStuckRecord(c *client) bool {
	return c.Jobs != nil && slices.ContainsFunc(c.Jobs.Waiting, c.isStuck)
}

// recoveryTime is how long the lag may go on showing a record that is no longer stuck. The
// application has yet to mark it, and fetches that were repeated are remembered for the grace period.
func recoveryTime(t finding.Thresholds) time.Duration { return t.Grace * 3 / 2 }

// recoversFromStuckRecord keeps the symptoms of such a record from outlasting it as faults of their own.
func recoversFromStuckRecord(c *client) bool {
	return c.age(c.recordStuckAt) < recoveryTime(c.Thresholds) && !hasStuckRecord(c)
}

// awaitsStuckRecord reports whether a stall is about to be explained by a record that began to wait a
// moment later. Reported now, it would be logged and alerted on as a fault of its own.
func awaitsStuckRecord(c *client, stalledSince time.Time) bool {
	if c.Jobs == nil {
		return false
	}
	var earliest time.Time
	for _, job := range c.Jobs.Waiting {
		earliest = timing.Earliest(earliest, job.Since)
	}
	return earliest.After(stalledSince) && earliest.Sub(stalledSince) <= c.Grace/3 && c.age(earliest) < c.Stuck
}

func countAttempts(n int) string {
	if n == 1 {
		return "1 attempt"
	}
	return fmt.Sprintf("%d attempts", n)
}

var _ = clientFindings.Add(clientFinding{
	Code:       health.CommitUnsafe,
	Rank:       145,
	Severities: []health.Severity{health.Warning},
	Wait:       finding.Immediately,
	Scope:      tracked,
	Check:      checkCommitUnsafe,
	Advice:     "Commit only the offsets that the tracker's Finished returns, and only after Do has returned.",
})

// adviceByCommitCause has the causes that the definition's advice does not fit.
var adviceByCommitCause = map[string]string{
	causes.PolledRecords: "By default franz-go commits whatever polls have returned. " +
		"Set kgo.AutoCommitMarks, and mark with MarkCommitOffsets(tracker.Finished()).",
	causes.MarkedRecords: "A mark also passes all earlier records of its partition. " +
		"Mark with MarkCommitOffsets(tracker.Finished()), and not each record as it finishes.",
}

func checkCommitUnsafe(c *client) []finding.Condition {
	conditions := fromFailures(c.Jobs.UnsafeCommits, "A commit has passed a record that was not finished, which a crash would have lost")
	for i := range conditions {
		conditions[i].Advice = adviceByCommitCause[conditions[i].Cause]
	}
	return conditions
}

// jobsOverLimit is one of the conditions of monitor_degraded.
func jobsOverLimit(c *client) []finding.Condition {
	if c.Jobs == nil {
		return nil
	}
	return withAdvice("Bound the work in flight, and look for a path that passes over a job without calling its Do or Drop.",
		since(c.Jobs.OverLimitSince, causes.TooManyRecords,
			"The tracker has had too many unfinished records to follow each of them. Finished stays safe, but it may advance late."))
}
