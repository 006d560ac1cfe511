package producer

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/hooks/internal/failure"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/wire"
)

// inheritedTTL is how long a closed client's failures are reported for a successor that
// begins no transaction in that time. Such a client may simply have no work.
const inheritedTTL = 5 * time.Minute

// FailedTransactions are those that have failed since the last commit. The zero value
// has none. They can be handed from a client that closes to the one that replaces it.
type FailedTransactions struct {
	Cause   string        // of the last failure
	First   time.Time     // when the first failed, or reached its timeout
	Last    time.Time     // when the producer was last known to be failing
	Timeout time.Duration // of the client that had the last failure
}

// outcomes follows how transactions end. Only a commit proves that the producer works,
// so neither an abort nor a new producer ID makes it forget a failure.
type outcomes struct {
	timeout      time.Duration // zero until an InitProducerID has told it
	openedAt     time.Time     // zero unless a transaction is open, as far as the client knows
	hasCommitted bool

	failed    FailedTransactions
	worst     effect // of the errors from which franz-go has not recovered
	inherited bool   // all of failed is from clients that have closed
}

// isFatal reports whether the last failure still holds, although nothing shows on the wire.
func (o *outcomes) isFatal() bool { return o.worst >= fatalUntilAbort }

// opened takes a request that begins a transaction at the broker, unless one is open.
func (o *outcomes) opened(sentAt time.Time) {
	if o.openedAt.IsZero() {
		o.openedAt = sentAt
	}
}

func (o *outcomes) committed() {
	*o = outcomes{timeout: o.timeout, hasCommitted: true}
}

// aborted takes the end of a transaction without a commit. hasNewEpoch tells whether
// the answer gave the producer a new epoch, with which it can go on after any error.
func (o *outcomes) aborted(hasNewEpoch bool, now time.Time) {
	o.catchUp(now)
	o.openedAt = time.Time{}
	if hasNewEpoch || o.worst != fatal {
		o.worst = harmless
	}
}

// refused takes any error for a request that is part of a transaction.
func (o *outcomes) refused(r *wire.Request, code int16, now time.Time) {
	result := effectOf(r, code)
	if result == harmless {
		return
	}
	timedOut := o.timedOut(now)
	// INVALID_TXN_STATE is how a broker may answer the abort that follows a fatal error.
	followsFatal := o.isFatal() && code == kerr.InvalidTxnState.Code
	o.catchUp(now)
	if !timedOut && !followsFatal {
		o.fail(causes.OfCode(code), now, now)
	}
	o.worst = max(o.worst, result)
	if endsTransaction(r.Key, code) {
		o.openedAt = time.Time{}
	}
}

// timedOut reports whether the present transaction has outlived its timeout before
// anything else ended it. That explains whatever error it gets afterwards.
func (o *outcomes) timedOut(now time.Time) bool {
	if o.isFatal() {
		return o.failed.Cause == causes.TransactionTimeout
	}
	return o.timeout > 0 && !o.openedAt.IsZero() && now.Sub(o.openedAt) >= o.timeout
}

// catchUp adds to the failures what has held up to now without any event.
func (o *outcomes) catchUp(now time.Time) {
	switch {
	case o.isFatal():
		o.failed.Last = now
	case o.timedOut(now):
		o.fail(causes.TransactionTimeout, o.openedAt.Add(o.timeout), now)
	}
}

func (o *outcomes) fail(cause string, since, now time.Time) {
	first := timing.Earliest(o.failed.First, since)
	o.failed = FailedTransactions{Cause: cause, First: first, Last: now, Timeout: o.timeout}
	o.inherited = false
}

// failure returns nil unless the producer has been failing for the grace period. One
// failure from which it has recovered sooner never is one.
func (o *outcomes) failure(grace time.Duration, now time.Time) *TransactionFailure {
	present := *o
	present.catchUp(now)
	failed := present.failed
	if failed.Cause == "" || failed.Last.Sub(failed.First) < grace {
		return nil
	}
	// A transaction that began soon after them may well be the next to time out.
	triesAgain := !o.openedAt.IsZero() && o.openedAt.Sub(failed.Last) <= inheritedTTL
	if present.inherited && !triesAgain && now.Sub(failed.Last) > inheritedTTL {
		return nil
	}
	if o.failed.Cause == "" {
		failed.Cause = causes.TransactionOpen // no event has shown a failure yet
	}
	return &TransactionFailure{Failure: failure.Failure{Cause: failed.Cause, Since: failed.First}, Final: true, Timeout: failed.Timeout}
}

// FailedTransactions returns what the successor of a client that is closing must know.
// Closing ends a fatal error, but does nothing about transactions that take too long.
func (p *Producer) FailedTransactions(now time.Time) FailedTransactions {
	if !p.seesTransactionsEnd() {
		return FailedTransactions{}
	}
	present := p.transactions.outcomes
	if present.timedOut(now) {
		present.catchUp(now)
	}
	return present.failed
}

// Inherit takes the failures of a client that this one replaces.
func (p *Producer) Inherit(failed FailedTransactions) {
	o := &p.transactions.outcomes
	switch {
	case o.hasCommitted:
		// This client has already shown that transactions can commit.
	case o.failed.Cause == "":
		o.failed = failed
		o.inherited = true
	default:
		o.failed.First = timing.Earliest(o.failed.First, failed.First)
	}
}
