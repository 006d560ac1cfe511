package hooks

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/producer"
	"example.com/kmon/internal/wire"
	"example.com/kmon/internal/worklist"
)

// An observer hands what the wire shows to the state machines that it concerns.
// The connection recovers from any panic.
type observer struct{ *client }

var _ wire.Observer = observer{}

func (o observer) Sent(r *wire.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch r.Key {
	case kmsg.Produce:
		o.producer.ProduceSent(r)
	case kmsg.Fetch:
		o.fetcher.FetchSent(r)
		o.reportIfDetached()
	default:
		if r.Key == kmsg.ShareFetch {
			o.fetcher.ShareFetchSent(r)
			o.reportIfDetached()
		}
		o.network.Sent(r)
		if o.member != nil {
			o.member.Sent(r)
		}
	}
}

func (o observer) Answered(r *wire.Request, a *wire.Answer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	code := a.ErrorCode()
	o.network.Answered(r, a, code)
	if code != 0 {
		o.recorder.errorAnswered(r.Key, a)
	}
	switch r.Key {
	case kmsg.Produce:
		o.producer.ProduceAnswered(r, a)
	case kmsg.Fetch:
		o.fetcher.FetchAnswered(r, a)
	case kmsg.ShareFetch:
		o.fetcher.FetchAnswered(r, a)
		if o.member != nil {
			o.member.ShareFetchAnswered(r, a)
		}
	case kmsg.Metadata:
		for _, recreated := range o.topology.MetadataAnswered(a) {
			o.fetcher.TopicRecreated(recreated)
		}
	default:
		o.decodedAnswer(r, a, code)
	}
}

// decodedAnswer takes the small and rare answers, which kmsg decodes.
func (o observer) decodedAnswer(r *wire.Request, a *wire.Answer, code int16) {
	switch answer := a.Message.(type) {
	case *kmsg.ListOffsetsResponse:
		o.fetcher.OffsetsListed(answer, r.At, a.At)
	case *kmsg.OffsetForLeaderEpochResponse:
		if request, ok := r.Message.(*kmsg.OffsetForLeaderEpochRequest); ok {
			o.fetcher.EpochsChecked(request, answer, r.At, a.At)
		}
	case *kmsg.ApiVersionsResponse:
		o.recorder.traffic.learnVersions(answer)
	case *kmsg.FindCoordinatorResponse:
		o.learnTransactional(r)
	}
	o.producer.Answered(r, a, code)
	if o.member != nil {
		o.fetcher.CountBuffer() // the answer may begin a rebalance
		o.member.Answered(r, a, code)
	}
}

// learnTransactional stands in for an option that cannot be read. No assumed value
// would do: a callback that waits for a transaction must be excused, and a plain
// producer must not be blamed for one.
func (o observer) learnTransactional(r *wire.Request) {
	if !producer.FindsTransactionCoordinator(r) || o.settings.Knows("TransactionalID") {
		return
	}
	o.settings.Transactional = true
	o.producer.FoundTransactional()
	if o.member != nil {
		o.member.FoundTransactional()
	}
}

func (o observer) Abandoned(r *wire.Request) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch r.Key {
	case kmsg.Produce:
		o.producer.ProduceAbandoned(r)
	case kmsg.Fetch:
		o.fetcher.FetchAbandoned(r)
	default:
		o.network.Abandoned(r)
		if o.member != nil {
			o.member.Abandoned(r, time.Now())
		}
	}
}

func (o observer) Missed(key kmsg.Key, why wire.Reason) {
	o.update(func(now time.Time) { o.network.Gaps.Missed(key, why, now) })
	o.updateJobs(func(list *worklist.List, _ time.Duration) { list.Missed() })
}
