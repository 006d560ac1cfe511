package producer

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/wire"
)

// stepFailureTTL is how far apart two failures of one step may be and still make a streak.
const stepFailureTTL = 5 * time.Minute

// transactions is the state of starting and ending transactions.
type transactions struct {
	open        bool  // a transaction is under way, or its last step failed
	coordinator int32 // answered the last step
	// Each step has its own streak, since a loop whose EndTxn always fails has
	// successes of the other steps in between. A success deletes the step's entry.
	steps map[kmsg.Key]timing.Streak
}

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
	if isTransactionStep(r.Key) {
		leavesNoneOpen := r.Key == kmsg.EndTxn || r.Key == kmsg.InitProducerID
		t.open = code != 0 || !leavesNoneOpen
		t.coordinator = r.Broker
	} else if !FindsTransactionCoordinator(r) {
		return
	}
	if code == 0 {
		delete(t.steps, r.Key)
	} else {
		t.fail(r.Key, causes.OfCode(code), r.At, a.At)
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

// failure returns the step that has kept failing for longest, or nil.
func (t *transactions) failure(grace time.Duration, now time.Time) *failure.Failure {
	var oldest *failure.Failure
	for _, streak := range t.steps {
		if streak.KeepsFailing(grace, now) && (oldest == nil || streak.First.Before(oldest.Since)) {
			oldest = failure.Of(&streak)
		}
	}
	return oldest
}
