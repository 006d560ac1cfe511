package hooks

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// Causes are Kafka error names or these words. An error's own text is never
// used: it is unbounded, and a dialer's or a SASL mechanism's may hold a secret.
const (
	causeNoResponse       = "no_response"
	causeConnectionClosed = "connection_closed"
	causeDialFailed       = "dial_failed"
	causeTLSFailed        = "tls_failed"
	causeSASLFailed       = "sasl_failed"
	causeNotSent          = "not_sent"
	causeQuota            = "quota"
	causeNoMatch          = "no_matching_topic"
	causeUnknown          = "unknown"
	causeClientError      = "client_error"

	causeTimeout    = "timeout"
	causeRetries    = "retries_exhausted"
	causeBufferFull = "buffer_full"
	causeCanceled   = "canceled"
	causeAborted    = "aborted"
	causeClosed     = "client_closed"

	causeHooksOnly         = "hooks_only"
	causeDialerReplaced    = "dialer_replaced"
	causeSharedOptions     = "shared_options"
	causeUnreadableOptions = "unreadable_options"
)

func causeOfCode(code int16) string { return kerr.TypedErrorForCode(code).Message }

func causeOf(err error) string {
	if kafka, ok := errors.AsType[*kerr.Error](err); ok {
		return kafka.Message
	}
	switch {
	case errors.Is(err, kgo.ErrClientClosed):
		return causeClosed
	case errors.Is(err, kgo.ErrAborting):
		return causeAborted
	case errors.Is(err, context.Canceled):
		return causeCanceled
	case errors.Is(err, kgo.ErrRecordTimeout):
		return causeTimeout
	case errors.Is(err, kgo.ErrRecordRetries):
		return causeRetries
	case errors.Is(err, kgo.ErrMaxBuffered):
		return causeBufferFull
	case isTLS(err):
		return causeTLSFailed
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return causeDialFailed
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return causeTimeout
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return causeNoResponse
	}
	for _, closed := range [...]error{io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, net.ErrClosed, syscall.ECONNRESET, syscall.EPIPE} {
		if errors.Is(err, closed) {
			return causeConnectionClosed
		}
	}
	return causeClientError
}

// isTLS goes by text in the end, since crypto/tls types only a few of its errors.
func isTLS(err error) bool {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return true
	}
	return errors.Is(err, errPlain) || strings.Contains(err.Error(), "tls: ")
}

// closedByClient reports whether franz-go itself closed the connection under a
// request. It does not export that error.
func closedByClient(err error) bool {
	return strings.Contains(err.Error(), "broker connection has died")
}

// intended reports whether the application itself ended the work.
func intended(cause string) bool {
	return cause == causeCanceled || cause == causeAborted || cause == causeClosed
}
