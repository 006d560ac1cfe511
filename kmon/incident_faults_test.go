//go:build synctests

package kmon_test

import (
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/test/loops"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

type faultKind struct {
	name string
	// suits is nil if the fault can strike any plan.
	suits func(plan) bool
	stage func(*incident) stagedFault
}

var faultKinds = []faultKind{
	{"the handler hangs", showsStuckRecord, func(in *incident) stagedFault { return in.poison(true) }},
	{"a record always fails", showsStuckRecord, func(in *incident) stagedFault { return in.poison(false) }},
	{"the poll loop stops", nil, (*incident).stopPolling},
	{"an open transaction", func(p plan) bool { return p.isolated }, (*incident).openTransaction},
	{"a corrupt batch", nil, (*incident).corruptBatch},
	{"fetches fail", nil, (*incident).failFetches},
	{"a silent broker", nil, func(in *incident) stagedFault { return in.loseLeader(true) }},
	{"an unreachable broker", nil, func(in *incident) stagedFault { return in.loseLeader(false) }},
	{"commits fail", func(p plan) bool { return p.style.Commits != loops.Elsewhere }, (*incident).failCommits},
	{"unstable offsets", func(p plan) bool { return !p.direct() }, (*incident).unstableOffsets},
}

func showsStuckRecord(p plan) bool { return !p.hidesStuckRecord() }

// A stagedFault has what the oracle knows about a fault.
type stagedFault struct {
	// began returns when the fault struck. No record's wait counts from before then.
	began func() (time.Time, bool)
	// waitingSince returns when the oldest record that is held up began to wait.
	waitingSince func() (time.Time, bool)
	// prove fails the test unless the fault had its effect.
	prove func()

	// wholeClient is set if the fault lies in no one partition.
	wholeClient bool
	// broker is the one at fault, if any is.
	broker *int32
	// rightOffset judges the offset of a finding. It is nil if the fault lies in no one record.
	rightOffset func(partition int32, offset int64) bool
	// diagnoses are those that name the fault, at the time of judging.
	diagnoses func() []diagnosis
}

// A diagnosis is a finding's code and cause. An empty code stands for any.
type diagnosis struct {
	code  health.Code
	cause string
	// needsOffset is set if the finding must also say which record to look at.
	needsOffset bool
}

var (
	notPolling    = diagnosis{code: health.PollStalled, cause: "not_polling"}
	notCommitting = diagnosis{code: health.PartitionStalled, cause: "not_committing", needsOffset: true}
	repeating     = diagnosis{code: health.PartitionStalled, cause: "repeating", needsOffset: true}
)

// stallFromNow describes a fault that strikes at once, and leaves records of the target partition unhandled.
func (in *incident) stallFromNow(fault *kmontest.Fault, diagnoses ...diagnosis) stagedFault {
	now := time.Now()
	return stagedFault{
		began:        func() (time.Time, bool) { return now, true },
		waitingSince: in.ledger.waitingSince,
		diagnoses:    func() []diagnosis { return diagnoses },
		prove: func() {
			if fault != nil {
				require.Positive(in.t, fault.Hits())
			}
			require.True(in.t, in.ledger.has(func(e entry) bool { return e.partition == in.target && !e.done }), "a record is unhandled")
		},
	}
}

func (in *incident) poison(hangs bool) stagedFault {
	in.poisonHangs.Store(hangs)
	in.upstream.extra <- true
	staged := in.stallFromNow(nil)
	staged.began = in.poisonedTime.get
	staged.rightOffset = in.ledger.leadsToFirstUnfinished

	shape := in.style.Shape
	switch {
	case !hangs && (shape == loops.Seeking || shape == loops.Transactional):
		staged.diagnoses = func() []diagnosis { return []diagnosis{repeating} }
	case !shape.Concurrent():
		staged.diagnoses = func() []diagnosis { return []diagnosis{notPolling} }
	case !in.showsProgress():
		staged.waitingSince = in.owner().blockedSince
		staged.diagnoses = func() []diagnosis { return []diagnosis{notPolling} }
	default:
		staged.diagnoses = func() []diagnosis {
			// Behind a bounded queue the progress stops first and the polls later, so both are true.
			if _, blocked := in.owner().blockedSince(); blocked {
				return []diagnosis{notCommitting, notPolling}
			}
			return []diagnosis{notCommitting}
		}
	}
	return staged
}

func (in *incident) stopPolling() stagedFault {
	owner := in.owner()
	owner.polling.Shut()
	// This ends the poll that is under way, so that even the last sends are left waiting.
	in.upstream.extra <- false
	staged := in.stallFromNow(nil, notPolling)
	staged.wholeClient = true
	staged.began = func() (time.Time, bool) {
		if owner.polling.Held.Load() == 0 {
			return time.Time{}, false
		}
		if in.driesUp {
			in.upstream.extra <- false
		}
		return time.Now(), true
	}
	return staged
}

func (in *incident) openTransaction() stagedFault {
	offset := in.Kfake().PartitionInfo(orders, in.target).HighWatermark
	fault := in.OpenTransaction(orders, in.target)
	staged := in.stallFromNow(fault, diagnosis{code: health.BlockedByTransaction, cause: "blocked_by_transaction", needsOffset: true})
	staged.rightOffset = func(partition int32, got int64) bool { return partition == in.target && got == offset }
	proveStall := staged.prove
	staged.prove = func() {
		proveStall()
		require.Equal(in.t, offset, in.Kfake().PartitionInfo(orders, in.target).LastStableOffset)
	}
	return staged
}

func (in *incident) corruptBatch() stagedFault {
	offset := in.Kfake().PartitionInfo(orders, in.target).HighWatermark
	fault := in.CorruptBatch(orders, in.target, offset)
	in.upstream.extra <- false
	staged := in.stallFromNow(fault, diagnosis{code: health.FetchFailing, cause: "undecodable_batch", needsOffset: true})
	staged.rightOffset = in.ledger.leadsToFirstUnfinished
	return staged
}

func (in *incident) failFetches() stagedFault {
	err := pick(in.rand, kerr.TopicAuthorizationFailed, kerr.KafkaStorageError, kerr.NotLeaderForPartition, kerr.UnknownServerError, kerr.CorruptMessage)
	in.events.add("  with " + err.Message)
	return in.stallFromNow(in.FailPartition(orders, in.target, err, kmsg.Fetch), diagnosis{code: health.FetchFailing, cause: err.Message})
}

func (in *incident) loseLeader(silently bool) stagedFault {
	leader := in.Kfake().LeaderFor(orders, in.target)
	in.events.add(fmt.Sprintf("  on broker %d; the coordinator is %d", leader, in.Kfake().CoordinatorFor(billing)))
	var staged stagedFault
	if silently {
		staged = in.stallFromNow(in.SilenceBroker(leader), diagnosis{cause: "no_response"})
	} else {
		staged = in.stallFromNow(in.RefuseDials(leader), diagnosis{cause: "dial_failed"})
	}
	staged.broker = &leader
	// The producer is cut off too, so its records wait from when it sends them. One is sent
	// now, because a producer that has lost its transaction coordinator would send no more.
	in.upstream.extra <- false
	staged.waitingSince = func() (time.Time, bool) {
		e, ok := in.ledger.first(func(e entry) bool { return e.partition == in.target && !e.done })
		return e.sentAt, ok
	}
	return staged
}

func (in *incident) failCommits() stagedFault {
	err := pick(in.rand, kerr.GroupAuthorizationFailed, kerr.InvalidCommitOffsetSize, kerr.CoordinatorNotAvailable, kerr.UnknownServerError)
	in.events.add("  with " + err.Message)
	fault := in.FailCommits(billing, err)
	stagedAt := time.Now()
	staged := in.stallFromNow(fault, diagnosis{code: health.CommitFailing, cause: err.Message}, diagnosis{code: health.TransactionStalled, cause: err.Message})
	staged.wholeClient = true
	// A consumer that commits rarely is healthy until it tries.
	staged.began = func() (time.Time, bool) { return time.Now(), fault.Hits() > 0 }

	// Records may be handled, but their handling no longer counts until it is committed.
	uncommitted := func(e entry) bool {
		return e.partition == in.target && e.readableAt.After(stagedAt)
	}
	staged.waitingSince = func() (time.Time, bool) {
		e, ok := in.ledger.first(uncommitted)
		return e.readableAt, ok
	}
	staged.prove = func() {
		e, _ := in.ledger.first(uncommitted)
		require.LessOrEqual(in.t, in.Kfake().GroupInfo(billing).Commits[orders][in.target].Offset, e.offset)
	}
	return staged
}

// unstableOffsets restarts a member, because only one that is given a partition asks for its offset.
func (in *incident) unstableOffsets() stagedFault {
	fault := in.FailRequests(kmsg.OffsetFetch, kerr.UnstableOffsetCommit)
	staged := in.stallFromNow(fault, diagnosis{code: health.FetchFailing, cause: kerr.UnstableOffsetCommit.Message})
	staged.wholeClient = true
	in.replace(in.owner())
	// The last owner can have had the partition only since now.
	settledAt := time.Now()
	staged.waitingSince = func() (time.Time, bool) {
		since, ok := in.ledger.waitingSince()
		if since.Before(settledAt) {
			since = settledAt
		}
		return since, ok
	}
	return staged
}
