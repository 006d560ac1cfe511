package network

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/wire"
)

// isPrerequisite reports whether producing or joining may have to wait for the request.
func isPrerequisite(key kmsg.Key) bool {
	switch key {
	case kmsg.Metadata, kmsg.FindCoordinator, kmsg.InitProducerID, kmsg.AddPartitionsToTxn:
		return true
	}
	return isHandshake(key)
}

// isHandshake reports whether the request is part of opening a connection.
func isHandshake(key kmsg.Key) bool {
	return key == kmsg.ApiVersions || key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate
}

// Sent takes a request that was written.
func (n *Network) Sent(r *wire.Request) {
	if isPrerequisite(r.Key) {
		n.prerequisites++
	}
}

// Abandoned takes a request whose answer will not be seen.
func (n *Network) Abandoned(r *wire.Request) {
	if isPrerequisite(r.Key) {
		n.prerequisites--
	}
}

// Answered takes an answer, whose first error code is given.
func (n *Network) Answered(r *wire.Request, a *wire.Answer, code int16) {
	n.Gaps.followed(r.Key)
	if !r.NoAcks {
		n.AnswerArrived(r.Key, a.At)
	}
	if !isPrerequisite(r.Key) {
		return
	}
	n.prerequisites--
	switch {
	case r.Key == kmsg.Metadata:
		n.clusterSize = a.Brokers // its errors are those of single topics
	case code == kerr.ConcurrentTransactions.Code:
		n.concurrent.Fail(causes.OfCode(code), r.At, a.At, timing.FailureTTL)
	case code != 0:
		n.PrerequisiteFailed(causes.OfCode(code), r.At, a.At)
	case r.Key == kmsg.InitProducerID || r.Key == kmsg.AddPartitionsToTxn:
		n.concurrent.Reset()
	}
}

// AnswerArrived notes that a broker has answered, whatever it said. franz-go's
// hook tells that much when the wire cannot be read.
func (n *Network) AnswerArrived(key kmsg.Key, now time.Time) {
	if isHandshake(key) {
		return
	}
	n.answeredAt = now
	if n.isolation.Active() {
		n.isolation.Reset()
		n.refusing = nil
	}
}

// PrerequisiteFailed takes a failure that franz-go retries before it can go on.
func (n *Network) PrerequisiteFailed(cause string, sentAt, now time.Time) {
	n.failures.Fail(cause, sentAt, now, timing.FailureTTL)
}

// RequestFailed takes a request that got no answer, and returns the cause, or ""
// if that is no fault. The error is from franz-go's hook, which alone can tell a
// timeout from a cancellation: on the connection both are a passed deadline.
func (n *Network) RequestFailed(id int32, key kmsg.Key, err error, sentAt, now time.Time) (cause string) {
	b := n.broker(id)
	cause = b.requestCause(err, now)
	if cause == "" {
		return ""
	}
	waitsForGroup := key == kmsg.JoinGroup || key == kmsg.SyncGroup
	if cause == causes.NoResponse && !isHandshake(key) && !waitsForGroup {
		b.timedOut(sentAt, now)
	}
	b.lastFailure = Unanswered{cause, now}
	if key == kmsg.Produce {
		b.lastProduceFailure = b.lastFailure
	}
	if isPrerequisite(key) {
		n.PrerequisiteFailed(cause, sentAt, now)
	}
	return cause
}

func (b *broker) requestCause(err error, now time.Time) string {
	cause := causes.Of(err)
	switch {
	case causes.Intended(cause):
		return "" // every rebalance cancels the fetches
	case cause == causes.Timeout:
		return causes.NoResponse
	case !causes.ClosedByClient(err):
		return cause
	case now.Sub(b.lastFailure.At) <= time.Second:
		return b.lastFailure.Cause // the failure of the request before it took the connection
	default:
		return ""
	}
}

func (b *broker) timedOut(sentAt, now time.Time) {
	if now.Sub(b.outageAt) > timing.FailureTTL {
		b.outageSince = time.Time{}
	}
	b.outageSince = timing.Earliest(b.outageSince, sentAt)
	b.outageAt = now
}

// LastProduceFailure returns the broker's last Produce that got no answer.
func (n *Network) LastProduceFailure(id int32) Unanswered {
	if b := n.brokers.Get(id); b != nil {
		return b.lastProduceFailure
	}
	return Unanswered{}
}

// ProduceFailureSince returns why the last Produce to any broker got no answer,
// or "" if none has failed since that time.
func (n *Network) ProduceFailureSince(since time.Time) string {
	last := Unanswered{At: since}
	for _, b := range n.brokers.All() {
		if b.lastProduceFailure.At.After(last.At) {
			last = b.lastProduceFailure
		}
	}
	return last.Cause
}
