package wire

import (
	"io"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func retried(name string) []string {
	return []string{"sent " + name + " 0", "abandoned " + name + " 0", "sent " + name + " 0", "answered " + name + " 0"}
}

func TestAnAnswerThatIsReadDespiteCloseIsSeenOnce(t *testing.T) {
	for _, key := range []kmsg.Key{kmsg.Produce, kmsg.Fetch, kmsg.ShareFetch, kmsg.OffsetCommit, kmsg.EndTxn} {
		request := blankRequest(key, key.Request().MaxVersion())
		answer := answerFrame(request.ResponseKind(), 0)
		for cut := range answer {
			l := newTestConn()
			l.send(requestFrame(request, 0))
			l.receive(answer[:cut])
			require.NoError(t, l.conn.Close())
			require.NoError(t, l.conn.Close())
			l.receive(answer[cut:])
			require.NoError(t, l.conn.Close())
			require.Equal(t, retried(key.Name()), l.events, "closed after %d bytes", cut)
		}
	}
}

// An overtakenConn has its observed connection closed just before a write returns.
type overtakenConn struct {
	stubConn
	observed net.Conn
}

func (c *overtakenConn) Write(p []byte) (int, error) {
	defer c.observed.Close()
	return c.stubConn.Write(p)
}

func TestAWriteWithoutAcksThatCloseOvertakesCountsIfItSucceeded(t *testing.T) {
	request, _ := produceRequest(13)
	request.Acks = 0
	for writeErr, want := range map[error][]string{nil: retried("Produce"), io.ErrClosedPipe: retried("Produce")[:2]} {
		seen := new(recorder)
		inner := &overtakenConn{stubConn: stubConn{writeErr: writeErr}}
		inner.observed = Observe(inner, seen)
		_, err := inner.observed.Write(requestFrame(request, 0))
		require.Equal(t, writeErr, err)
		assert.Equal(t, want, seen.events)
	}
}

func TestAClosedConnectionWithNoOpenRequestKeepsNothing(t *testing.T) {
	l := newTestConn()
	l.send(heartbeatRequest(0))
	l.receive(heartbeatAnswer(0))
	require.NoError(t, l.conn.Close())
	assert.Zero(t, l.conn.exchange)
}
