package hooks

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

// transactions is the state of starting and ending transactions.
type transactions struct {
	open        bool
	coordinator int32
	// Each step has its own streak: a loop whose EndTxn always fails has
	// successes of the other steps in between.
	steps map[kmsg.Key]*streak
}

func transactional(key kmsg.Key) bool {
	return key == kmsg.InitProducerID || key == kmsg.AddPartitionsToTxn || key == kmsg.AddOffsetsToTxn || key == kmsg.EndTxn
}

func (t *transactions) answered(r *wire.Request, code int16, now time.Time) {
	if find, ok := r.Message.(*kmsg.FindCoordinatorRequest); ok && find.CoordinatorType == 1 {
		t.step(r.Key, code, r.At, now)
	} else if transactional(r.Key) {
		t.coordinator = r.Broker
		t.open = code != 0 || r.Key != kmsg.EndTxn && r.Key != kmsg.InitProducerID
		t.step(r.Key, code, r.At, now)
	}
}

func (t *transactions) step(key kmsg.Key, code int16, sentAt, now time.Time) {
	if code == 0 {
		delete(t.steps, key)
	} else {
		t.streak(key).fail(causes.OfCode(code), sentAt, now, 5*time.Minute)
	}
}

func (t *transactions) fail(key kmsg.Key, cause string, sentAt, now time.Time) {
	if transactional(key) {
		t.streak(key).fail(cause, sentAt, now, 5*time.Minute)
	}
}

func (t *transactions) streak(key kmsg.Key) *streak {
	if t.steps == nil {
		t.steps = map[kmsg.Key]*streak{}
	}
	if t.steps[key] == nil {
		t.steps[key] = new(streak)
	}
	return t.steps[key]
}

func (t *transactions) failure(grace time.Duration, now time.Time) (oldest *Failure) {
	for _, s := range t.steps {
		if s.keepsFailing(grace, now) && (oldest == nil || s.first.Before(oldest.Since)) {
			oldest = s.failure()
		}
	}
	return oldest
}
