package wire

import (
	"io"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func unackedProduce(id int32) []byte {
	request, _ := produceRequest(9)
	request.Acks = 0
	return requestFrame(request, id)
}

func TestPipelinedRequestsArePairedInOrder(t *testing.T) {
	produce, _ := produceRequest(9)
	produced, want := produceAnswer(9)
	requests := slices.Concat(requestFrame(produce, 0), heartbeatRequest(1), requestFrame(produce, 2))
	for _, chunks := range splits(slices.Concat(answerFrame(produced, 0), heartbeatAnswer(1), answerFrame(produced, 2))) {
		l := newTestConn()
		l.send(requests)
		l.receive(chunks...)
		require.Equal(t, []string{
			"sent Produce 0", "sent Heartbeat 1", "sent Produce 2",
			"answered Produce 0", "answered Heartbeat 1", "answered Produce 2",
		}, l.events)
		require.Equal(t, want, l.answers[2].Summary)
	}
}

func TestMessagesArePublishedAndTimedAtTheirLastByte(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newTestConn()
		start := time.Now()
		produce, _ := produceRequest(9)
		produced, _ := produceAnswer(9)
		request := requestFrame(produce, 0)
		answer := answerFrame(produced, 0)

		l.send(request[:len(request)-1])
		assert.Empty(t, l.events)
		time.Sleep(time.Second)
		l.send(request[len(request)-1:])
		l.receive(answer[:len(answer)-1])
		assert.Equal(t, []string{"sent Produce 0"}, l.events)
		time.Sleep(time.Second)
		l.receive(answer[len(answer)-1:])

		require.Len(t, l.answers, 1)
		assert.Equal(t, time.Second, l.requests[0].At.Sub(start))
		assert.Equal(t, 2*time.Second, l.answers[0].At.Sub(start))
	})
}

// An eagerConn has the answer read before Write returns.
type eagerConn struct {
	*stubConn
	duringWrite func()
}

func (c eagerConn) Write(p []byte) (int, error) {
	c.duringWrite()
	return len(p), nil
}

func TestAnAnswerMayArriveBeforeWriteReturns(t *testing.T) {
	l := newTestConn()
	l.conn.Conn = eagerConn{&l.inner, func() { l.receive(heartbeatAnswer(0)) }}
	l.send(heartbeatRequest(0))
	assert.Equal(t, []string{"sent Heartbeat 0", "answered Heartbeat 0"}, l.events)
}

func TestAcksZeroIsAnsweredByItsWrite(t *testing.T) {
	l := newTestConn()
	l.send(unackedProduce(0), heartbeatRequest(1))
	produced, _ := produceAnswer(9)
	l.receive(answerFrame(produced, 0), heartbeatAnswer(1)) // some brokers answer all the same

	require.Equal(t, []string{"sent Produce 0", "answered Produce 0", "sent Heartbeat 1", "answered Heartbeat 1"}, l.events)
	assert.True(t, l.requests[0].NoAcks)
	assert.Zero(t, l.answers[0].Summary)
}

func TestAcksZeroIsAbandonedIfItsWriteFails(t *testing.T) {
	l := newTestConn()
	l.inner.writeErr = io.ErrClosedPipe
	l.send(unackedProduce(0))
	l.inner.writeErr = nil
	l.send(unackedProduce(1))
	require.NoError(t, l.conn.Close())
	assert.Equal(t, []string{"sent Produce 0", "abandoned Produce 0", "sent Produce 1", "answered Produce 1"}, l.events)
}

func TestUnframedSASLTokensDoNotBreakPairing(t *testing.T) {
	for _, before := range []kmsg.Key{kmsg.SASLHandshake, kmsg.ApiVersions} {
		for _, token := range []string{"", "abc", "\x00alice\x00password"} {
			l := newTestConn()
			request := blankRequest(before, 0)
			l.send(requestFrame(request, 0))
			l.receive(answerFrame(request.ResponseKind(), 0))
			for range 2 {
				l.send(framed([]byte(token)))
				l.receive(framed([]byte(token)))
			}
			l.send(heartbeatRequest(1))
			l.receive(heartbeatAnswer(1))
			assert.Equal(t, []string{
				"sent " + before.Name() + " 0", "answered " + before.Name() + " 0", "sent Heartbeat 1", "answered Heartbeat 1",
			}, l.events, "token %q", token)
		}
	}
}

func TestARequestOutOfSequenceIsMissed(t *testing.T) {
	l := newTestConn()
	l.send(heartbeatRequest(0), heartbeatRequest(7), heartbeatRequest(1))
	l.receive(heartbeatAnswer(0), heartbeatAnswer(7), heartbeatAnswer(1))
	assert.Equal(t, []string{
		"sent Heartbeat 0", "missed Unknown malformed_frame", "sent Heartbeat 1", "answered Heartbeat 0", "answered Heartbeat 1",
	}, l.events)
}

func TestCorrelationIDsWrapAsTheClientsDo(t *testing.T) {
	l := newTestConn()
	l.conn.exchange.nextID = math.MaxInt32
	l.send(heartbeatRequest(math.MaxInt32), heartbeatRequest(0))
	assert.Equal(t, []string{"sent Heartbeat 2147483647", "sent Heartbeat 0"}, l.events)
}

func TestAnswersThatNobodyAwaitsAreSkipped(t *testing.T) {
	l := newTestConn()
	l.receive(heartbeatAnswer(0))
	l.send(heartbeatRequest(0))
	l.receive(heartbeatAnswer(5), framed(), framed([]byte{0}))
	assert.Equal(t, []string{"sent Heartbeat 0"}, l.events)
	l.receive(heartbeatAnswer(0), heartbeatAnswer(0))
	assert.Equal(t, []string{"sent Heartbeat 0", "answered Heartbeat 0"}, l.events)
}

func TestApiVersionsDowngradeIsNoError(t *testing.T) {
	l := newTestConn()
	l.send(requestFrame(blankRequest(kmsg.ApiVersions, 4), 0))
	l.receive(answerFrame(&kmsg.ApiVersionsResponse{ErrorCode: 35}, 0))
	require.Equal(t, []string{"sent ApiVersions 0", "answered ApiVersions 0"}, l.events)
	assert.Zero(t, l.answers[0].ErrorCode())
}

func TestCloseAbandonsEachPendingRequestOnce(t *testing.T) {
	l := newTestConn()
	l.send(heartbeatRequest(0), heartbeatRequest(1), heartbeatRequest(2)[:15])
	l.receive(heartbeatAnswer(0)[:9])
	require.NoError(t, l.conn.Close())
	require.NoError(t, l.conn.Close())
	l.send(heartbeatRequest(2)[15:])
	assert.Equal(t, []string{"sent Heartbeat 0", "sent Heartbeat 1", "abandoned Heartbeat 0", "abandoned Heartbeat 1"}, l.events)
}

func TestIdentifyNamesTheBrokerOfLaterRequests(t *testing.T) {
	l := newTestConn()
	l.send(heartbeatRequest(0))
	assert.True(t, Identify(l.conn, 0))
	l.send(heartbeatRequest(1))
	assert.Equal(t, NoBroker, l.requests[0].Broker)
	assert.Zero(t, l.requests[1].Broker)

	assert.False(t, Identify(&l.inner, 0))
	assert.False(t, Identify(nil, 0))
}
