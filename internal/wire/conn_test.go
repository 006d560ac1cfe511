package wire

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBytesPassUnchanged(t *testing.T) {
	produce, _ := produceRequest(13)
	produced, _ := produceAnswer(13)
	garbage := []byte("\xffnot Kafka at all")
	sent := slices.Concat(requestFrame(produce, 0), garbage)
	received := slices.Concat(answerFrame(produced, 0), garbage)

	near, far := net.Pipe()
	c := Observe(near, new(recorder))
	arrived := make([]byte, len(sent))
	go func() {
		defer far.Close()
		_, _ = io.ReadFull(far, arrived)
		_, _ = far.Write(received)
	}()

	buf := bytes.Clone(sent)
	_, err := c.Write(buf)
	require.NoError(t, err)
	read, err := io.ReadAll(c)
	require.NoError(t, err)
	assert.Equal(t, sent, buf)
	assert.Equal(t, sent, arrived)
	assert.Equal(t, received, read)
}

func TestDeadlinesPassUnchanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, _ := net.Pipe()
		c := Observe(near, new(recorder))
		start := time.Now()
		require.NoError(t, c.SetDeadline(start.Add(time.Second)))
		require.NoError(t, c.SetWriteDeadline(start.Add(3*time.Second)))

		_, err := c.Read(make([]byte, 1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		assert.Equal(t, time.Second, time.Since(start))
		_, err = c.Write(heartbeatRequest(0))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		assert.Equal(t, 3*time.Second, time.Since(start))
	})
}

func TestCloseInterruptsBlockedReadsAndWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, _ := net.Pipe()
		c := Observe(near, new(recorder))
		errs := make(chan error)
		go func() { _, err := c.Read(make([]byte, 1)); errs <- err }()
		go func() { _, err := c.Write(heartbeatRequest(0)); errs <- err }()
		synctest.Wait()
		require.NoError(t, c.Close())
		assert.Equal(t, []error{io.ErrClosedPipe, io.ErrClosedPipe}, []error{<-errs, <-errs})
	})
}

// A failingConn does part of the work, and fails.
type failingConn struct {
	net.Conn
	err error
}

func (c failingConn) Write([]byte) (int, error)  { return 3, c.err }
func (c failingConn) Read(p []byte) (int, error) { return copy(p, heartbeatAnswer(0)), c.err }
func (c failingConn) Close() error               { return c.err }

func TestErrorsAndCountsPassUnchanged(t *testing.T) {
	broken := errors.New("broken")
	seen := new(recorder)
	c := Observe(failingConn{err: broken}, seen)

	n, err := c.Write(heartbeatRequest(0))
	assert.Equal(t, 3, n)
	assert.Same(t, broken, err)
	n, err = c.Read(make([]byte, 64))
	assert.Len(t, heartbeatAnswer(0), n)
	assert.Same(t, broken, err)
	assert.Same(t, broken, c.Close())
	assert.Len(t, seen.answers, 1, "bytes that come with an error still count")
}

type secureConn struct{ stubConn }

func (*secureConn) ConnectionState() tls.ConnectionState {
	return tls.ConnectionState{ServerName: "broker"}
}

func TestTheDialersConnectionStaysWithinReach(t *testing.T) {
	type unwrapper interface{ NetConn() net.Conn }
	plain := new(stubConn)
	secure := new(secureConn)

	c := Observe(plain, new(recorder))
	assert.Same(t, plain, c.(unwrapper).NetConn())
	assert.NotImplements(t, (*tlsState)(nil), c)

	c = Observe(secure, new(recorder))
	assert.Same(t, secure, c.(unwrapper).NetConn())
	assert.Equal(t, "broker", c.(tlsState).ConnectionState().ServerName)
	assert.True(t, Identify(c, 1))
}
