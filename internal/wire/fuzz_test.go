package wire

import (
	"bytes"
	"encoding/binary"
	"runtime/metrics"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The memory bound in docs/reliability.md. kmsg sets the factor: it makes room
// for as many elements as a list claims, if the message has a byte for each.
const (
	fixedBytes   = 1 << 20
	bytesPerByte = 512
)

type noopObserver struct{}

func (noopObserver) Sent(*Request)              {}
func (noopObserver) Answered(*Request, *Answer) {}
func (noopObserver) Abandoned(*Request)         {}
func (noopObserver) Missed(kmsg.Key, Reason)    {}

// A scriptedConn is a connection that keeps what is written, and has something to read.
type scriptedConn struct {
	stubConn
	written []byte
}

func (c *scriptedConn) Write(p []byte) (int, error) {
	c.written = append(c.written, p...)
	return len(p), nil
}

func allocated() int {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}

// requireHarmless checks that both directions pass unchanged, within the memory bound.
func requireHarmless(t *testing.T, out, in []byte, pieceSize uint8) {
	inner := &scriptedConn{stubConn: stubConn{unread: in}}
	piece := int(pieceSize) + 1
	sent := bytes.Clone(out)
	received := make([]byte, len(in))
	passed := 0
	before := allocated()
	c := Observe(inner, noopObserver{})
	for p := range slices.Chunk(sent, piece) {
		n, _ := c.Write(p)
		passed += n
	}
	for p := range slices.Chunk(received, piece) {
		n, _ := c.Read(p)
		passed += n
	}
	require.LessOrEqual(t, allocated()-before, fixedBytes+bytesPerByte*passed)
	require.Equal(t, len(out)+len(in), passed)
	require.True(t, bytes.Equal(out, inner.written) && bytes.Equal(out, sent) && bytes.Equal(in, received), "bytes were changed")
}

// requireSound plays data whole and in pieces. Whatever it is, the observer must
// not panic, must end each request once, and must not depend on the pieces.
func requireSound(t *testing.T, data []byte, pieceSize uint8, play func(*testConn, [][]byte)) {
	whole := newTestConn()
	pieces := newTestConn()
	play(whole, [][]byte{data})
	play(pieces, slices.Collect(slices.Chunk(data, int(pieceSize)+1)))
	require.NoError(t, whole.conn.Close())
	require.NoError(t, pieces.conn.Close())

	open := 0
	for _, e := range whole.events {
		require.NotContains(t, e, string(Panicked))
		switch what, _, _ := strings.Cut(e, " "); what {
		case "sent":
			open++
		case "answered", "abandoned":
			open--
		}
		require.GreaterOrEqual(t, open, 0)
	}
	require.Zero(t, open)

	// A write settles acks=0, so how those end does depend on the pieces.
	if !slices.ContainsFunc(whole.requests, func(r Request) bool { return r.NoAcks }) {
		require.Equal(t, whole.events, pieces.events)
		for i, a := range whole.answers {
			require.Equal(t, a.Summary, pieces.answers[i].Summary)
		}
	}
	require.Len(t, pieces.requests, len(whole.requests))
	for i, r := range whole.requests {
		require.Equal(t, r.Summary, pieces.requests[i].Summary)
	}
}

func FuzzRequests(f *testing.F) {
	for _, v := range []int16{2, 7, 9, 12, 13} {
		produce, _ := produceRequest(v)
		fetch, _ := fetchRequest(v)
		f.Add(slices.Concat(requestFrame(produce, 0), heartbeatRequest(1)), uint8(v))
		f.Add(requestFrame(singleBatchRequest(v, "orders", recordBatch(0, 3, 0, -1)), 0), uint8(0))
		f.Add(requestFrame(fetch, 0), uint8(0))
		shareFetch, _ := shareFetchRequest(v%3, true)
		f.Add(requestFrame(shareFetch, 0), uint8(5))
	}
	for _, key := range decodedKeys() {
		f.Add(requestFrame(blankRequest(key, key.Request().MaxVersion()), 0), uint8(2))
	}
	f.Add(slices.Concat(unackedProduce(0), unackedProduce(1)), uint8(40))
	wide, _ := smallWideFetch()
	f.Add(wide, uint8(0))
	f.Add(slices.Concat(requestFrame(blankRequest(kmsg.SASLHandshake, 0), 0), framed([]byte("token")), heartbeatRequest(1)), uint8(1))

	f.Fuzz(func(t *testing.T, data []byte, pieceSize uint8) {
		requireHarmless(t, data, nil, pieceSize)
		requireSound(t, data, pieceSize, func(l *testConn, chunks [][]byte) { l.send(chunks...) })
	})
}

func FuzzAnswers(f *testing.F) {
	add := func(answer kmsg.Response) {
		f.Add(uint8(answer.Key()), uint8(answer.GetVersion()), slices.Concat(answerFrame(answer, 0), heartbeatAnswer(1)), uint8(2))
	}
	for _, v := range []int16{2, 7, 9, 12, 13} {
		produce, _ := produceAnswer(v)
		fetch, _ := fetchAnswer(v)
		metadata, _ := metadataAnswer(v)
		shareFetch, _ := shareFetchAnswer(v % 3)
		for _, answer := range []kmsg.Response{produce, fetch, metadata, shareFetch} {
			add(answer)
		}
		f.Add(uint8(kmsg.Produce), uint8(v), singleBatchAnswer(v, "orders"), uint8(0))
	}
	_, wide := smallWideFetch()
	f.Add(uint8(kmsg.Fetch), uint8(fetchFlexibleFrom), wide, uint8(0))
	for _, key := range decodedKeys() {
		add(blankRequest(key, key.Request().MaxVersion()).ResponseKind())
	}
	f.Add(uint8(kmsg.Fetch), uint8(12), []byte{0x7f, 0xff, 0xff, 0xff, 0, 0, 0, 0, 0}, uint8(0)) // claims 2 GB

	f.Fuzz(func(t *testing.T, key, version uint8, data []byte, pieceSize uint8) {
		if kmsg.Key(key).Request() == nil {
			t.Skip("no such request")
		}
		requests := slices.Concat(requestFrame(blankRequest(kmsg.Key(key), int16(version)), 0), heartbeatRequest(1))
		requireHarmless(t, requests, data, pieceSize)
		requireSound(t, data, pieceSize, func(l *testConn, chunks [][]byte) {
			l.send(requests)
			l.receive(chunks...)
		})
	})
}

func TestListsThatClaimAnElementForEachByte(t *testing.T) {
	const size = 1 << 16
	for _, key := range append(decodedKeys(), kmsg.Produce, kmsg.Fetch, kmsg.Metadata) {
		request := requestFrame(blankRequest(key, key.Request().MaxVersion()), 0)
		for at := 5; at < 24; at++ { // wherever its first list begins
			requireHarmless(t, request, framed(make([]byte, at), binary.AppendUvarint(nil, size), make([]byte, size)), 255)
		}
	}
}
