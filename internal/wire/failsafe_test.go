package wire

import (
	"bytes"
	"encoding/binary"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// requireAnswerMissed also checks that the next exchange is followed again.
func requireAnswerMissed(t *testing.T, key kmsg.Key, version int16, answer []byte, why Reason) {
	t.Helper()
	for _, chunks := range [][][]byte{{answer}, byteByByte(answer)} {
		l := newTestConn()
		l.send(requestFrame(blankRequest(key, version), 0), heartbeatRequest(1))
		l.receive(append(chunks, heartbeatAnswer(1))...)
		name := key.Name()
		require.Equal(t, []string{
			"sent " + name + " 0", "sent Heartbeat 1", "abandoned " + name + " 0", "missed " + name + " " + string(why), "answered Heartbeat 1",
		}, l.events)
	}
}

func requireRequestMissed(t *testing.T, key kmsg.Key, request []byte, why Reason) {
	t.Helper()
	for _, chunks := range [][][]byte{{request}, byteByByte(request)} {
		l := newTestConn()
		l.send(append(chunks, heartbeatRequest(1))...)
		l.receive(heartbeatAnswer(0), heartbeatAnswer(1))
		require.Equal(t, []string{"missed " + key.Name() + " " + string(why), "sent Heartbeat 1", "answered Heartbeat 1"}, l.events)
	}
}

func TestNewerVersionsAreMissed(t *testing.T) {
	for _, key := range append(decodedKeys(), kmsg.Produce, kmsg.Fetch, kmsg.ShareFetch) {
		requireRequestMissed(t, key, requestFrame(blankRequest(key, key.Request().MaxVersion()+1), 0), NewerVersion)
	}
	newer := kmsg.Metadata.Request().MaxVersion() + 1
	requireAnswerMissed(t, kmsg.Metadata, newer, answerFrame(blankRequest(kmsg.Metadata, newer).ResponseKind(), 0), NewerVersion)
}

func TestAnUnknownKeyIsPairedUnread(t *testing.T) {
	request := heartbeatRequest(0)
	binary.BigEndian.PutUint16(request[4:], 9999)
	l := newTestConn()
	l.send(request)
	l.receive(heartbeatAnswer(0))
	assert.Equal(t, []string{"sent Unknown 0", "answered Unknown 0"}, l.events)
}

func TestAMessageThatEndsEarlyIsMalformed(t *testing.T) {
	// These versions end in a field that the walker needs.
	produce, _ := produceRequest(8)
	body := requestFrame(produce, 0)[4:]
	for n := 8; n < len(body); n++ {
		requireRequestMissed(t, kmsg.Produce, framed(body[:n]), Malformed)
	}
	requireRequestMissed(t, kmsg.Heartbeat, framed(heartbeatRequest(0)[4:len(heartbeatRequest(0))-3]), Malformed)

	fetch, _ := fetchAnswer(11)
	metadata, _ := metadataAnswer(7)
	for _, answer := range []kmsg.Response{fetch, metadata, &kmsg.JoinGroupResponse{Version: 9}} {
		body := answerFrame(answer, 0)[4:]
		for n := 4; n < len(body); n++ {
			requireAnswerMissed(t, kmsg.Key(answer.Key()), answer.GetVersion(), framed(body[:n]), Malformed)
		}
	}
}

func TestNumbersFromTheWireAreBounded(t *testing.T) {
	patched := func(at int, with ...byte) []byte {
		batch := recordBatch(0, 1, 0, -1)
		copy(batch[at:], with)
		return answerFrame(fetched(batch, nil), 0)
	}
	withTopic := func(topic kmsg.FetchResponseTopic) []byte {
		return answerFrame(&kmsg.FetchResponse{Version: 12, Topics: []kmsg.FetchResponseTopic{topic}}, 0)
	}
	var manyTags, largeTag kmsg.Tags
	for key := range uint32(maxTags + 1) {
		manyTags.Set(key, nil)
	}
	largeTag.Set(1, make([]byte, maxHeader+1))
	head := make([]byte, 15) // correlation ID, tags, throttle, error code, session

	for name, c := range map[string]struct {
		answer []byte
		why    Reason
	}{
		"unknown batch format":     {patched(16, 3), Malformed},
		"negative batch size":      {patched(8, 0xff), Malformed},
		"batch smaller than head":  {patched(11, 20), Malformed},
		"endless varint":           {framed(head, bytes.Repeat([]byte{0xff}, 12)), Malformed},
		"more topics than bytes":   {framed(head, binary.AppendUvarint(nil, math.MaxInt32)), Malformed},
		"too many partitions":      {framed(head, []byte{2, 1}, binary.AppendUvarint(nil, maxEntries+2)), TooLarge},
		"topic name beyond reason": {withTopic(kmsg.FetchResponseTopic{Topic: strings.Repeat("x", maxTopicName+1)}), TooLarge},
		"too many tagged fields":   {withTopic(kmsg.FetchResponseTopic{UnknownTags: manyTags}), TooLarge},
		"header beyond the limit":  {withTopic(kmsg.FetchResponseTopic{UnknownTags: largeTag}), TooLarge},
	} {
		t.Run(name, func(t *testing.T) { requireAnswerMissed(t, kmsg.Fetch, 12, c.answer, c.why) })
	}
}

func TestANegativeFrameSizeEndsTheObservation(t *testing.T) {
	for _, direction := range []func(*testConn, ...[]byte){(*testConn).send, (*testConn).receive} {
		l := newTestConn()
		l.send(heartbeatRequest(0))
		direction(l, []byte{0x80, 0, 0, 0})
		l.send(heartbeatRequest(1))
		l.receive(heartbeatAnswer(0))
		assert.Equal(t, []string{"sent Heartbeat 0", "missed Unknown malformed_frame", "abandoned Heartbeat 0"}, l.events)
	}
}

func TestAFrameThatClaimsTwoGigabytesCostsNoMemory(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.Heartbeat, kmsg.Fetch} {
		l := newTestConn()
		request := blankRequest(key, 4)
		l.send(requestFrame(request, 0))
		start := answerFrame(request.ResponseKind(), 0)
		binary.BigEndian.PutUint32(start, math.MaxInt32)
		chunk := make([]byte, 1<<20)

		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		l.receive(start)
		for left := math.MaxInt32 - (len(start) - 4); left > 0; left -= len(chunk) {
			require.True(t, l.conn.exchange.in.feed(chunk[:min(left, len(chunk))]))
		}
		runtime.ReadMemStats(&after)

		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(len(chunk)))
		assert.Equal(t, map[kmsg.Key][]string{
			kmsg.Heartbeat: {"abandoned Heartbeat 0", "missed Heartbeat too_large"},
			kmsg.Fetch:     {"answered Fetch 0"},
		}[key], l.events[1:])
	}
}

func TestPendingRequestsAreCapped(t *testing.T) {
	l := newTestConn()
	for id := range int32(maxPending + 1) {
		l.send(heartbeatRequest(id))
	}
	require.Len(t, l.requests, maxPending)
	assert.Equal(t, []string{"missed Heartbeat too_large"}, l.events[maxPending:])

	for id := range int32(maxPending + 1) {
		l.receive(heartbeatAnswer(id))
	}
	l.send(heartbeatRequest(maxPending + 1))
	l.receive(heartbeatAnswer(maxPending + 1))
	assert.Len(t, l.answers, maxPending+1)
	assert.Len(t, l.conn.exchange.spare, maxSpare)
}

// A panickingObserver records each call, and then panics if it is one of those named.
type panickingObserver struct {
	*recorder
	in []string
}

func (p panickingObserver) Sent(r *Request) { p.recorder.Sent(r); p.panicIfNamed("sent") }
func (p panickingObserver) Answered(r *Request, a *Answer) {
	p.recorder.Answered(r, a)
	p.panicIfNamed("answered")
}
func (p panickingObserver) Abandoned(r *Request) {
	p.recorder.Abandoned(r)
	p.panicIfNamed("abandoned")
}
func (p panickingObserver) Missed(k kmsg.Key, why Reason) {
	p.recorder.Missed(k, why)
	p.panicIfNamed("missed")
}

func (p panickingObserver) panicIfNamed(call string) {
	if slices.Contains(p.in, call) {
		panic(call)
	}
}

func TestAPanickingObserverNeverReachesTheClient(t *testing.T) {
	const missed = "missed Unknown internal_error"
	allSent := []string{"sent Heartbeat 0", "sent Heartbeat 1", "sent Heartbeat 2", "answered Heartbeat 0"}
	abandoned := []string{"abandoned Heartbeat 1", "abandoned Heartbeat 2"}
	for calls, want := range map[string][]string{
		"sent":                      {"sent Heartbeat 0", missed, "abandoned Heartbeat 0"},
		"answered":                  slices.Concat(allSent, []string{missed}, abandoned),
		"abandoned":                 slices.Concat(allSent, abandoned),
		"answered missed abandoned": slices.Concat(allSent, []string{missed}, abandoned),
	} {
		t.Run(calls, func(t *testing.T) {
			seen := new(recorder)
			c := Observe(&stubConn{unread: heartbeatAnswer(0)}, panickingObserver{seen, strings.Fields(calls)})
			for id := range int32(3) {
				n, err := c.Write(heartbeatRequest(id))
				require.NoError(t, err)
				assert.Len(t, heartbeatRequest(id), n)
			}
			buf := make([]byte, 64)
			n, err := c.Read(buf)
			require.NoError(t, err)
			assert.Equal(t, heartbeatAnswer(0), buf[:n])
			require.NoError(t, c.Close())
			assert.Equal(t, want, seen.events)
		})
	}
}
