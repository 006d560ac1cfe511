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

// A connection is one connection to one broker, which is opened when it is first used.
// Each stage has its own, since a broker serves one request at a time on a connection.
// It is not safe for concurrent use.
type connection struct {
	settings *side.Cluster // the source of the dialer and the credentials
	address  string
	cluster  *side.Cluster // has the broker as its only seed; nil while closed
}

func newConnection(settings *side.Cluster, address string) *connection {
	return &connection{settings: settings, address: address}
}

// request waits for up to 10 s for a response, and notes in sent when req is written.
func (c *connection) request(ctx context.Context, req kmsg.Request, sent *sendTimes) (kmsg.Response, error) {
	if c.cluster == nil {
		c.cluster = c.settings.AnotherAt(c.address)
	}
	return side.AskAny(ctx, c.cluster, func(via kmsg.Requestor) (kmsg.Response, error) {
		return via.Request(ctx, timedRequest{Request: side.ByNameWithoutIDs(req), sent: sent})
	})
}

// close closes the connection. The next request opens another.
func (c *connection) close() {
	if c.cluster != nil {
		c.cluster.Close()
		c.cluster = nil
	}
}

// A timedRequest notes when it is written, which is when franz-go encodes it: that happens
// only once the connection is ready. The wrapper also keeps franz-go from overwriting the
// acks of a Produce request with those of the client.
type timedRequest struct {
	kmsg.Request
	sent *sendTimes
}

func (r timedRequest) AppendTo(dst []byte) []byte {
	r.sent.add(time.Now())
	return r.Request.AppendTo(dst)
}

// sendTimes are those of one request, which is sent again if its connection breaks. They
// have a lock because franz-go encodes a request on a goroutine of its own.
type sendTimes struct {
	mu    sync.Mutex
	count int
	last  time.Time // zero while count is 0
}

func (s *sendTimes) add(at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count++
	s.last = at
}

func (s *sendTimes) load() (count int, last time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.count, s.last
}

// causeOf names an error, and returns "" for nil.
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

// isLeaderChange reports whether a cause means only that the request went to a former
// leader, or to the new one too soon. Any producer would retry and succeed.
func isLeaderChange(cause string) bool {
	switch cause {
	case kerr.NotLeaderForPartition.Message, kerr.UnknownTopicOrPartition.Message, kerr.UnknownTopicID.Message, kerr.OffsetNotAvailable.Message:
		return true
	}
	return false
}
