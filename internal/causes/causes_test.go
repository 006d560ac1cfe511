package causes_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/causes"
)

func TestOfNamesAnErrorThroughItsWrappers(t *testing.T) {
	for _, c := range []struct {
		err      error
		want     string
		intended bool
	}{
		{kerr.NotCoordinator, "NOT_COORDINATOR", false},
		{kgo.ErrClientClosed, causes.Closed, true},
		{kgo.ErrAborting, causes.Aborted, true},
		{context.Canceled, causes.Canceled, true},
		{kgo.ErrRecordTimeout, causes.Timeout, false},
		{context.DeadlineExceeded, causes.Timeout, false},
		{kgo.ErrRecordRetries, causes.Retries, false},
		{kgo.ErrMaxBuffered, causes.BufferFull, false},
		{&tls.CertificateVerificationError{Err: errors.New("expired")}, causes.TLSFailed, false},
		{errors.New("remote error: tls: bad certificate"), causes.TLSFailed, false},
		{&net.OpError{Op: "dial", Err: context.DeadlineExceeded}, causes.DialFailed, false},
		{&net.OpError{Op: "read", Err: os.ErrDeadlineExceeded}, causes.NoResponse, false},
		{&net.OpError{Op: "read", Err: syscall.ECONNRESET}, causes.ConnectionClosed, false},
		{io.EOF, causes.ConnectionClosed, false},
		{errors.New("text that may hold a secret"), causes.ClientError, false},
	} {
		got := causes.Of(fmt.Errorf("wrapped: %w", c.err))
		assert.Equal(t, c.want, got, "%v", c.err)
		assert.Equal(t, c.intended, causes.Intended(got), got)
	}
}
