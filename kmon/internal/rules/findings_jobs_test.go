package rules

import (
	"testing"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
)

func waiting(jobs ...hooks.Job) *hooks.Jobs {
	for i := range jobs {
		jobs[i].Topic = "orders"
		jobs[i].Partition = int32(i)
		jobs[i].Offset = 40 + int64(i)
	}
	return &hooks.Jobs{Waiting: jobs}
}

func TestRecordStuck(t *testing.T) {
	queued := hooks.Job{Since: ago(stuck)}
	running := hooks.Job{Since: ago(stuck), Attempts: 1, RunningSince: ago(time.Second)}
	retried := func(runningFor time.Duration) hooks.Job {
		return hooks.Job{Since: ago(stuck), Attempts: 7, ErrorType: "*net.OpError", RunningSince: ago(runningFor)}
	}
	runClientCases(t, health.RecordStuck, map[string]clientCase{
		"not tracked":          {consumer: &hooks.Consumer{}},
		"not for long enough":  {jobs: waiting(hooks.Job{Since: ago(stuck - time.Second)})},
		"not started":          {jobs: waiting(queued), want: "warning not_started", advice: "Do or Drop"},
		"running":              {jobs: waiting(running), want: "warning running", advice: "location"},
		"a retry hangs":        {jobs: waiting(retried(stuck - time.Second)), want: "warning running"},
		"a retry is under way": {jobs: waiting(retried(time.Second)), want: "warning failing", advice: "call Drop"},
		"tried once, and never again": {
			jobs: waiting(hooks.Job{Since: ago(stuck), Attempts: 1, ErrorType: "panic"}), want: "warning failing",
			message: `A record has been unfinished for 5m0s (topic "orders", partition 0, offset 40). It has had 1 attempt, and the last error was of type panic.`,
		},
		"the one that holds up the others is named": {
			jobs: waiting(queued, running, hooks.Job{Since: ago(time.Second)}), want: "warning running",
			message: `A record has been unfinished for 5m0s (topic "orders", partition 1, offset 41). Its handler is still running, in attempt 1. ` +
				"The Report has stuck records with other causes in 1 more of the topic's partitions.",
		},
	})
}

func TestPollStalledWaitsForTheRecordThatExplainsIt(t *testing.T) {
	overdue := &hooks.Consumer{OverdueSince: ago(stuck)}
	runClientCases(t, health.PollStalled, map[string]clientCase{
		"a record that is about to be stuck": {consumer: overdue, jobs: waiting(hooks.Job{Since: ago(stuck - time.Second)})},
		"one that began much later":          {consumer: overdue, jobs: waiting(hooks.Job{Since: ago(time.Minute)}), want: "warning not_polling"},
		"none":                               {consumer: overdue, jobs: waiting(), want: "warning not_polling"},
	})
}

func TestCommitUnsafe(t *testing.T) {
	unsafe := func(cause string) *hooks.Jobs {
		return &hooks.Jobs{UnsafeCommits: []hooks.Failure{{Cause: cause, Since: now, Topic: "orders", Partitions: []int32{3}, Offset: new(int64(9))}}}
	}
	runClientCases(t, health.CommitUnsafe, map[string]clientCase{
		"none":       {jobs: &hooks.Jobs{Unfinished: 5}},
		"autocommit": {jobs: unsafe("polled_records"), want: "warning polled_records", advice: "kgo.AutoCommitMarks"},
		"marks":      {jobs: unsafe("marked_records"), want: "warning marked_records", advice: "not each record"},
		"manual":     {jobs: unsafe("manual_commit"), want: "warning manual_commit", advice: "only after Do has returned"},
	})
}
