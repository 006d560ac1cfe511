package canary

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/side"
)

// A link is one connection to one broker, opened when it is first used. Each
// stage has its own, since a broker serves a connection one request at a time.
type link struct {
	like    *side.Cluster
	address string
	cluster *side.Cluster // whose only seed is the broker
}

func newLink(like *side.Cluster, address string) *link { return &link{like: like, address: address} }

// request waits up to 10 s for an answer, and notes in w when req is written.
func (l *link) request(ctx context.Context, req kmsg.Request, w *writes) (kmsg.Response, error) {
	if l.cluster == nil {
		l.cluster = l.like.AnotherAt(l.address)
	}
	return side.First(ctx, l.cluster, func(via kmsg.Requestor) (kmsg.Response, error) {
		return via.Request(ctx, noted{req, w})
	})
}

// close drops the connection. The next request opens another.
func (l *link) close() {
	if l.cluster != nil {
		l.cluster.Close()
		l.cluster = nil
	}
}

// A noted request learns when it is written: franz-go encodes it only once its
// connection is ready. The wrapping also keeps franz-go from overwriting the
// acks of a Produce with those of the client.
type noted struct {
	kmsg.Request
	writes *writes
}

func (n noted) AppendTo(dst []byte) []byte {
	n.writes.add(time.Now())
	return n.Request.AppendTo(dst)
}

// writes are those of one request, which is sent again if its connection breaks.
type writes struct {
	mu    sync.Mutex
	count int
	last  time.Time
}

func (w *writes) add(at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.count++
	w.last = at
}

func (w *writes) load() (count int, last time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.count, w.last
}

// causeOf is empty for no error.
func causeOf(err error) string {
	if err == nil {
		return ""
	}
	if cause := causes.Of(err); cause != causes.Timeout {
		return cause
	}
	return causes.NoResponse
}

func causeOfCode(code int16) string { return causeOf(kerr.ErrorForCode(code)) }

// isMove reports whether a cause means only that the canary asked the wrong
// broker, or the right one too soon. Any producer would ask again and succeed.
func isMove(cause string) bool {
	switch cause {
	case kerr.NotLeaderForPartition.Message, kerr.UnknownTopicOrPartition.Message, kerr.UnknownTopicID.Message, kerr.OffsetNotAvailable.Message:
		return true
	}
	return false
}
