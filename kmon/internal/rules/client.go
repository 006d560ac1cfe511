package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/causes"
)

func brokerUnreachable(s *subject) []condition {
	if s.Brokers.Isolated {
		return unusualIf(true, each(s.Brokers.Unreachable, "No broker is usable, and connecting keeps failing"))
	}
	return each(s.Brokers.Unreachable, "Connecting keeps failing")
}

func throttled(s *subject) []condition {
	return each(s.Brokers.Throttled, "The client keeps being throttled")
}

func promiseBlocked(s *subject) []condition {
	return since(s.Sender.BlockedSince, "promise", "Records are settled, but a promise has not returned and holds up all others.")
}

func transactionStalled(s *subject) []condition {
	return failing(s.Sender.Transaction, "Starting or ending a transaction keeps failing")
}

func produceStalled(s *subject) []condition {
	return each(s.Sender.Stalled, "Accepted records get no acknowledgement")
}

func produceBufferFull(s *subject) []condition {
	return since(s.Sender.FullSince, "buffer_full", "The produce buffer stays above 90% of its limit.")
}

func produceRejected(s *subject) (conditions []condition) {
	for _, r := range s.Sender.Rejected {
		what := "Records fail for good"
		if r.Share != nil {
			what = fmt.Sprintf("%.3g%% of records fail for good", 100**r.Share)
		}
		conditions = append(conditions, unusualIf(r.Share != nil && *r.Share < 0.5, failing(&r.Failure, what))...)
	}
	return conditions
}

func fetchFailing(s *subject) []condition {
	return each(s.Consumer.Failing, "Fetching keeps failing")
}

func monitorDegraded(s *subject) []condition {
	var others []hooks.Gap
	var unreadable []string
	var unreadableSince time.Time
	for _, gap := range s.Gaps {
		if gap.Option == "" {
			others = append(others, gap)
		} else {
			unreadable = append(unreadable, gap.Option)
			unreadableSince = gap.Since
		}
	}
	conditions := s.lag.unknowable
	if len(others) > 0 {
		conditions = oldestGap(others)
	}
	if len(unreadable) == 0 {
		return conditions
	}
	// Such a gap lasts for the client's life, so it must not hide the others.
	message := fmt.Sprintf("kmon cannot read %s from this version of franz-go, and leaves out what depends on it.", strings.Join(unreadable, ", "))
	if len(conditions) == 0 {
		return since(unreadableSince, causes.UnreadableOptions, message)
	}
	return since(conditions[0].Since, conditions[0].Cause, conditions[0].message+" "+message)
}

func oldestGap(gaps []hooks.Gap) []condition {
	gap := slices.MinFunc(gaps, func(a, b hooks.Gap) int { return a.Since.Compare(b.Since) })
	if gap.Cause == causes.TooManyTopics || gap.Cause == causes.TooManyPartitions {
		return since(gap.Since, gap.Cause, fmt.Sprintf("The client is past a limit, so kmon follows only some of its partitions: %s.", gap.Cause))
	}
	return since(gap.Since, gap.Cause, fmt.Sprintf("kmon cannot follow %s requests and their answers: %s.", cmp.Or(gap.Request, "the client's"), gap.Cause))
}
