package hooks

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

// An observer hands what the wire shows to the part of the client it concerns.
// The connection contains any panic.
type observer struct{ *client }

var _ wire.Observer = observer{}

func (o observer) Sent(r *wire.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch r.Key {
	case kmsg.Produce:
		o.produceSent(r)
	case kmsg.Fetch:
		o.fetchSent(r)
	default:
		o.requests.await(r.Key, 1)
		if o.member != nil {
			o.member.learnBalancers(r)
			o.member.sent(r)
		}
	}
}

func (o observer) Answered(r *wire.Request, a *wire.Answer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sight.regain(r.Key)
	if !r.NoAcks {
		o.requests.answered(r.Key, a.At)
	}
	code := a.ErrorCode()
	if code != 0 && !routine(r.Key, code) {
		o.countError(r.Key, causes.OfCode(code))
	}
	switch r.Key {
	case kmsg.Produce:
		o.produceAnswered(r, a)
	case kmsg.Fetch, kmsg.ShareFetch:
		o.fetchAnswered(r, a)
	case kmsg.Metadata:
		o.requests.await(r.Key, -1)
		o.learn(a)
	default:
		o.requests.await(r.Key, -1)
		o.controlAnswered(r, a, code)
	}
}

// controlAnswered takes the answers that kmsg decodes.
func (o observer) controlAnswered(r *wire.Request, a *wire.Answer, code int16) {
	if prerequisite(r.Key) && code != 0 {
		o.requests.setback.fail(causes.OfCode(code), r.At, a.At, recent)
	}
	switch answer := a.Message.(type) {
	case *kmsg.ListOffsetsResponse:
		o.offsetsListed(r, answer, a.At)
	case *kmsg.ApiVersionsResponse:
		o.traffic.learnVersions(answer)
	case *kmsg.FindCoordinatorResponse:
		o.learnTransactional(r)
	}
	if o.settings.Transactional {
		o.txn.answered(r, code, a.At)
	}
	if o.member != nil {
		o.member.answered(r, a, code)
	}
}

func (o observer) Abandoned(r *wire.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch r.Key {
	case kmsg.Produce:
		o.produceAbandoned(r)
	case kmsg.Fetch:
		o.fetchEnded(r)
	default:
		o.requests.await(r.Key, -1)
		if o.member != nil {
			o.member.abandoned(r, time.Now())
		}
	}
}

func (o observer) Missed(key kmsg.Key, why wire.Reason) {
	o.update(func(now time.Time) { o.sight.miss(key, why, now) })
}

// routine reports whether an error code is only how the protocol says "go on":
// counting those would make every healthy deploy look like a fault.
func routine(key kmsg.Key, code int16) bool {
	switch key {
	case kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat:
		return code == kerr.MemberIDRequired.Code || code == kerr.RebalanceInProgress.Code
	}
	return false
}
