package wire

import (
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxSpare is how many ended requests are kept for reuse. It is more than the 5
// that an idempotent producer can have in flight.
const maxSpare = 8

// An exchange pairs the requests on one connection with their answers.
type exchange struct {
	observer Observer
	broker   int32

	out     stream
	request *Request // being written; nil for a frame that is no request
	nextID  int32    // the correlation ID that the next request must have
	rawSASL bool     // SASL tokens with no request header may come next

	in       stream
	answered *Request // whose answer is being read; nil if nobody awaits it
	answer   Answer

	pending []*Request // sent and not yet answered, oldest first
	unacked []*Request // Produces with acks=0 whose write has not yet returned
	settled Answer     // the empty answer that those get
	spare   []*Request // ended, and kept for reuse
}

func (e *exchange) init(o Observer) {
	e.observer = o
	e.broker = NoBroker
	e.out.begin = e.beginRequest
	e.out.end = e.endRequest
	e.in.begin = e.beginAnswer
	e.in.end = e.endAnswer
}

func (e *exchange) beginRequest(w *walker, c *cursor) step {
	c.flexible = false
	key := kmsg.Key(c.int16())
	version := c.int16()
	id := c.int32()
	if !c.ok() {
		return nil
	}
	if id != e.nextID {
		c.fail(Malformed)
		return nil
	}
	r := e.startRequest(key, version, id)

	var body step
	var flexible bool
	if l := requestLayout(key); l != nil {
		if version < 0 || version > l.maxVersion {
			c.fail(NewerVersion)
		}
		body = w.start(l, version, &r.Summary)
		flexible = version >= l.flexibleFrom
	} else if decoded(key) {
		r.Message = key.Request()
		if version < 0 || version > r.Message.MaxVersion() {
			c.fail(NewerVersion)
		}
		r.Message.SetVersion(version)
		flexible = r.Message.IsFlexible()
	} else {
		return nil
	}
	c.string() // the client ID, which is never in the flexible form
	c.flexible = flexible
	c.skipTags()
	if body == nil {
		return e.out.collect(c)
	}
	return body
}

func (e *exchange) startRequest(key kmsg.Key, version int16, id int32) *Request {
	r := e.newRequest()
	r.Key = key
	r.Version = version
	r.correlationID = id
	r.Broker = e.broker
	e.request = r
	return r
}

// newRequest returns the request being written, if its header is being read a
// second time, or else a blank one.
func (e *exchange) newRequest() *Request {
	if e.request != nil {
		return e.request
	}
	if len(e.spare) == 0 {
		return new(Request)
	}
	r := e.spare[len(e.spare)-1]
	e.spare = e.spare[:len(e.spare)-1]
	return r
}

func (e *exchange) release(r *Request) {
	if len(e.spare) < maxSpare {
		*r = Request{Summary: Summary{Topics: r.Topics[:0]}}
		e.spare = append(e.spare, r)
	}
}

func (e *exchange) endRequest(missed Reason) {
	r := e.request
	e.request = nil
	if r == nil {
		if !e.rawSASL {
			e.observer.Missed(UnknownKey, Malformed)
		}
		return
	}
	e.nextID = (e.nextID + 1) & math.MaxInt32
	e.rawSASL = r.Key == kmsg.SASLHandshake || r.Key == kmsg.ApiVersions

	if missed == "" && r.Message != nil && r.Message.ReadFrom(e.out.collected) != nil {
		missed = Malformed
	}
	if len(e.pending) == maxPending {
		missed = TooLarge
	}
	if missed != "" {
		e.observer.Missed(r.Key, missed)
		return
	}
	r.At = time.Now()
	if r.NoAcks {
		e.unacked = append(e.unacked, r)
	} else {
		e.pending = append(e.pending, r)
	}
	e.observer.Sent(r)
}

// written ends the acks=0 requests of a write that has returned.
func (e *exchange) written(succeeded bool) {
	for len(e.unacked) > 0 {
		r := e.unacked[0]
		e.unacked = slices.Delete(e.unacked, 0, 1)
		if succeeded {
			e.settled.At = time.Now()
			e.observer.Answered(r, &e.settled)
		} else {
			e.observer.Abandoned(r)
		}
		e.release(r)
	}
}

func (e *exchange) beginAnswer(w *walker, c *cursor) step {
	// A frame that matches no pending request is skipped. It is a SASL token, or
	// the answer that some brokers send to a Produce with acks=0.
	if len(e.pending) == 0 || c.int32() != e.pending[0].correlationID || !c.ok() {
		return nil
	}
	r := e.pending[0]
	e.answered = r
	e.answer.reset()

	if l := answerLayout(r.Key); l != nil {
		if r.Version < 0 || r.Version > l.maxVersion {
			c.fail(NewerVersion)
		}
		c.flexible = r.Version >= l.flexibleFrom
		c.skipTags()
		return w.start(l, r.Version, &e.answer.Summary)
	}
	if r.Key == kmsg.ApiVersions {
		return e.in.collect(c) // its header is never in the flexible form
	}
	if r.Message == nil {
		return nil
	}
	c.flexible = r.Message.IsFlexible()
	c.skipTags()
	return e.in.collect(c)
}

func (e *exchange) endAnswer(missed Reason) {
	r := e.answered
	a := &e.answer
	if r == nil {
		return
	}
	if missed == "" && r.Message != nil {
		a.Message = r.Message.ResponseKind()
		if a.Message.ReadFrom(e.in.collected) != nil {
			missed = Malformed
		}
	}
	if r.Key == kmsg.ApiVersions {
		// A broker that does not support the request's version answers in an older one,
		// and the client asks again. So an answer that does not decode is no error.
		if versions := (&kmsg.ApiVersionsResponse{Version: r.Version}); versions.ReadFrom(e.in.collected) == nil && versions.ErrorCode == 0 {
			a.Message = versions
		}
	}
	e.answered = nil
	e.pending = slices.Delete(e.pending, 0, 1)
	if missed != "" {
		e.observer.Abandoned(r)
		e.observer.Missed(r.Key, missed)
	} else {
		a.At = time.Now()
		e.observer.Answered(r, a)
	}
	a.Message = nil
	if r.Key == kmsg.Metadata {
		a.Topics = nil
		e.in.walker.current = nil // Metadata can be large and is rare, so its memory is not kept
	}
	e.release(r)
}
