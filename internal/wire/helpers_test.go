package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A recorder is an Observer that keeps a copy of what it is told.
type recorder struct {
	events   []string
	requests []Request
	answers  []Answer
}

func (r *recorder) Sent(req *Request) {
	r.events = append(r.events, event("sent", req))
	kept := *req
	kept.Summary = exported(req.Summary)
	r.requests = append(r.requests, kept)
}

func (r *recorder) Answered(req *Request, a *Answer) {
	r.events = append(r.events, event("answered", req))
	r.answers = append(r.answers, Answer{At: a.At, Message: a.Message, Summary: exported(a.Summary)})
}

func (r *recorder) Abandoned(req *Request) { r.events = append(r.events, event("abandoned", req)) }

func (r *recorder) Missed(key kmsg.Key, why Reason) {
	r.events = append(r.events, fmt.Sprintf("missed %s %s", key.Name(), why))
}

func event(what string, r *Request) string {
	return fmt.Sprintf("%s %s %d", what, r.Key.Name(), r.correlationID)
}

// exported copies what an observer can see of s, with every empty slice nil.
func exported(s Summary) Summary {
	s.Topics = cloneOrNil(s.Topics)
	for i := range s.Topics {
		t := &s.Topics[i]
		t.Name = cloneOrNil(t.Name)
		t.Partitions = cloneOrNil(t.Partitions)
		for j := range t.Partitions {
			b := &t.Partitions[j].Batches
			b.Marks = cloneOrNil(b.Marks)
			b.dataBatches = 0
			b.markShift = 0
		}
	}
	return s
}

func cloneOrNil[T any](s []T) []T { return append([]T(nil), s...) }

// A stubConn accepts every write, and gives reads what the test has put in unread.
type stubConn struct {
	net.Conn
	unread   []byte
	writeErr error
}

func (c *stubConn) Write(p []byte) (int, error) {
	if c.writeErr != nil {
		return 0, c.writeErr
	}
	return len(p), nil
}

func (c *stubConn) Read(p []byte) (int, error) {
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *stubConn) Close() error { return nil }

// A testConn is an observed connection of which a test plays both ends.
type testConn struct {
	recorder
	inner stubConn
	conn  *conn
}

func newTestConn() *testConn {
	l := new(testConn)
	l.conn = Observe(&l.inner, &l.recorder).(*conn)
	return l
}

// send overwrites each chunk once it is written, as a client reuses its buffers.
func (l *testConn) send(chunks ...[]byte) {
	for _, chunk := range chunks {
		buf := bytes.Clone(chunk)
		_, _ = l.conn.Write(buf)
		clear(buf)
	}
}

func (l *testConn) receive(chunks ...[]byte) {
	for _, chunk := range chunks {
		buf := make([]byte, len(chunk))
		l.inner.unread = chunk
		_, _ = l.conn.Read(buf)
		clear(buf)
	}
}

// splits returns p cut in two at every place, and then byte by byte.
func splits(p []byte) [][][]byte {
	var all [][][]byte
	for i := range p {
		all = append(all, [][]byte{p[:i], p[i:]})
	}
	return append(all, byteByByte(p))
}

func byteByByte(p []byte) [][]byte { return slices.Collect(slices.Chunk(p, 1)) }

func framed(parts ...[]byte) []byte {
	body := slices.Concat(parts...)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

func requestFrame(r kmsg.Request, id int32) []byte {
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("billing")).AppendRequest(nil, r, id)
}

func answerFrame(r kmsg.Response, id int32) []byte {
	header := binary.BigEndian.AppendUint32(nil, uint32(id))
	if r.IsFlexible() && r.Key() != kmsg.ApiVersions.Int16() {
		header = append(header, 1, 9, 2, 'h', 'i') // one tagged field
	}
	return framed(r.AppendTo(header))
}

func blankRequest(key kmsg.Key, version int16) kmsg.Request {
	r := key.Request()
	r.SetVersion(version)
	if produce, ok := r.(*kmsg.ProduceRequest); ok {
		produce.Acks = -1
	}
	return r
}

// heartbeatRequest and heartbeatAnswer are the smallest exchange that is decoded.
func heartbeatRequest(id int32) []byte { return requestFrame(blankRequest(kmsg.Heartbeat, 4), id) }
func heartbeatAnswer(id int32) []byte  { return answerFrame(&kmsg.HeartbeatResponse{Version: 4}, id) }

func eachVersion(t *testing.T, key kmsg.Key, test func(t *testing.T, version int16)) {
	for version := range key.Request().MaxVersion() + 1 {
		t.Run(fmt.Sprintf("%s v%d", key.Name(), version), func(t *testing.T) { test(t, version) })
	}
}

// requireRequestWalk and requireAnswerWalk use one connection for all splits, so
// whatever one message leaves behind shows in the next.
func requireRequestWalk(t *testing.T, request kmsg.Request, want Summary) {
	t.Helper()
	l := newTestConn()
	for i := range splits(requestFrame(request, 0)) {
		frame := requestFrame(request, int32(i))
		if i < len(frame) {
			l.send(frame[:i], frame[i:])
		} else {
			l.send(byteByByte(frame)...)
		}
		require.Len(t, l.requests, i+1, "split %d", i)
		require.Equal(t, want, l.requests[i].Summary, "split %d", i)
		l.receive(answerFrame(request.ResponseKind(), int32(i)))
	}
}

func requireAnswerWalk(t *testing.T, answer kmsg.Response, want Summary) {
	t.Helper()
	l := newTestConn()
	request := blankRequest(kmsg.Key(answer.Key()), answer.GetVersion())
	for i := range splits(answerFrame(answer, 0)) {
		l.send(requestFrame(request, int32(i)))
		frame := answerFrame(answer, int32(i))
		if i < len(frame) {
			l.receive(frame[:i], frame[i:])
		} else {
			l.receive(byteByByte(frame)...)
		}
		require.Len(t, l.answers, i+1, "split %d", i)
		require.Equal(t, want, l.answers[i].Summary, "split %d", i)
	}
}
