package kmontest

import (
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPipeDeliversWhatWasWrittenBeforeAClose(t *testing.T) {
	client, server := newPipe(new(net.TCPAddr), new(net.TCPAddr))
	_, err := io.WriteString(client, "no reader yet")
	require.NoError(t, err)
	require.NoError(t, client.Close())

	got, err := io.ReadAll(server)
	require.NoError(t, err)
	assert.Equal(t, "no reader yet", string(got))
	_, err = server.Write(got)
	require.ErrorIs(t, err, syscall.EPIPE)
	_, err = client.Read(got)
	require.ErrorIs(t, err, net.ErrClosed)
}

func TestPipeHonoursADeadlineSetDuringARead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, _ := newPipe(new(net.TCPAddr), new(net.TCPAddr))
		deadline := time.Now().Add(time.Hour)
		time.AfterFunc(time.Minute, func() { assert.NoError(t, client.SetReadDeadline(deadline)) })

		_, err := client.Read(make([]byte, 1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		assert.Equal(t, deadline, time.Now())
	})
}

func TestAFullPipeMakesItsWriterWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := newPipe(new(net.TCPAddr), new(net.TCPAddr))
		_, err := client.Write(make([]byte, socketBuffer))
		require.NoError(t, err)
		start := time.Now()
		time.AfterFunc(time.Minute, func() { _, _ = server.Read(make([]byte, 1)) })

		_, err = client.Write([]byte{1})
		require.NoError(t, err)
		assert.Equal(t, time.Minute, time.Since(start))
	})
}
