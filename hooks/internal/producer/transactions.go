package producer

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/wire"
)

// stepFailureTTL is how far apart two failures of one step may be and still make a streak.
const stepFailureTTL = 5 * time.Minute

// transactions is the state of starting and ending transactions.
type transactions struct {
	outcomes    outcomes
	stepFailed  bool  // the last step did
	coordinator int32 // answered the last step
	// Each step has its own streak, since a loop whose EndTxn always fails has
	// successes of the other steps in between. A success deletes the step's entry.
	steps map[kmsg.Key]timing.Streak
}

// A TransactionFailure says why transactions do not commit. hooks.Sender explains its fields.
type TransactionFailure struct {
	failure.Failure
	Final   bool
	Timeout time.Duration
}

// needsCoordinator reports whether a transaction is under way, or its last step failed.
func (t *transactions) needsCoordinator() bool { return t.stepFailed || !t.outcomes.openedAt.IsZero() }

func isTransactionStep(key kmsg.Key) bool {
	switch key {
	case kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.EndTxn:
		return true
	}
	return false
}

// FindsTransactionCoordinator reports whether a request looks for a transaction's
// coordinator, which comes before all other steps.
func FindsTransactionCoordinator(r *wire.Request) bool {
	const transactionCoordinator = 1
	find, ok := r.Message.(*kmsg.FindCoordinatorRequest)
	return ok && find.CoordinatorType == transactionCoordinator
}

// FoundTransactional is for a client whose options did not tell that it has a transactional ID.
func (p *Producer) FoundTransactional() { p.config.Transactional = true }

// Answered takes the answer to any request but Produce, with its first error code.
func (p *Producer) Answered(r *wire.Request, a *wire.Answer, code int16) {
	if !p.config.Transactional {
		return
	}
	t := &p.transactions
	code = worstCode(r, a, code)
	switch {
	case isTransactionStep(r.Key):
		t.stepFailed = code != 0
		t.coordinator = r.Broker
		t.followStep(r, code, a.At)
	case FindsTransactionCoordinator(r):
		t.followStep(r, code, a.At)
	case r.Key != kmsg.TxnOffsetCommit: // its streak is the member's, as for any commit
		return
	}
	if code == 0 {
		t.succeeded(r, a.At)
	} else {
		t.outcomes.refused(r, code, a.At)
	}
}

// followStep keeps the streak of one step. A transaction that has timed out is refused
// through no fault of the coordinator's, so that does not count.
func (t *transactions) followStep(r *wire.Request, code int16, now time.Time) {
	switch {
	case code == 0:
		delete(t.steps, r.Key)
	case effectOf(r, code) == harmless || !t.outcomes.timedOut(now):
		t.fail(r.Key, causes.OfCode(code), r.At, now)
	}
}

func (t *transactions) succeeded(r *wire.Request, now time.Time) {
	switch request := r.Message.(type) {
	case *kmsg.InitProducerIDRequest:
		t.outcomes.aborted(true, now)
		t.outcomes.timeout = time.Duration(request.TransactionTimeoutMillis) * time.Millisecond
	case *kmsg.AddPartitionsToTxnRequest, *kmsg.AddOffsetsToTxnRequest, *kmsg.TxnOffsetCommitRequest:
		t.outcomes.opened(r.At)
	case *kmsg.EndTxnRequest:
		if request.Commit {
			t.outcomes.committed()
		} else {
			t.outcomes.aborted(usesTransactionsV2(r), now)
		}
	}
}

// RequestFailed takes any request that got no answer.
func (p *Producer) RequestFailed(key kmsg.Key, cause string, sentAt, now time.Time) {
	if p.config.Transactional && isTransactionStep(key) {
		p.transactions.fail(key, cause, sentAt, now)
	}
}

func (t *transactions) fail(key kmsg.Key, cause string, sentAt, now time.Time) {
	if t.steps == nil {
		t.steps = map[kmsg.Key]timing.Streak{}
	}
	streak := t.steps[key]
	streak.Fail(cause, sentAt, now, stepFailureTTL)
	t.steps[key] = streak
}

// failingStep returns the step that has kept failing for longest, or nil.
func (t *transactions) failingStep(grace time.Duration, now time.Time) *failure.Failure {
	var oldest *failure.Failure
	for _, streak := range t.steps {
		if streak.KeepsFailing(grace, now) && (oldest == nil || streak.First.Before(oldest.Since)) {
			oldest = failure.Of(&streak)
		}
	}
	return oldest
}

// transactionFailure returns nil if transactions are in order. An application cannot end
// a transaction while its records are stuck, and so is not blamed for leaving it open.
func (p *Producer) transactionFailure(recordsStuck bool, now time.Time) *TransactionFailure {
	if step := p.transactions.failingStep(p.config.Grace, now); step != nil {
		return &TransactionFailure{Failure: *step}
	}
	f := p.transactions.outcomes.failure(p.config.Grace, now)
	if f == nil || !p.seesTransactionsEnd() {
		return nil
	}
	if recordsStuck && f.Cause == causes.TransactionOpen {
		return nil
	}
	return f
}

// seesTransactionsEnd is false while a gap could hide a commit.
func (p *Producer) seesTransactionsEnd() bool {
	hidesEnd := func(gap network.Gap) bool { return gap.Request == "" || gap.Request == kmsg.EndTxn.Name() }
	return !slices.ContainsFunc(p.network.Gaps.List(), hidesEnd)
}
