// Package causes names why something failed: by a Kafka error's name, or by a
// short word. An error's own text is never used: it is unbounded, and a dialer's
// or a SASL mechanism's may hold a secret.
package causes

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

// The causes that are not Kafka errors. They appear in metrics and findings, so their
// values must never change.
const (
	// Why a request or a connection failed, or why work does not get done.

	NoResponse       = "no_response"
	ConnectionClosed = "connection_closed"
	DialFailed       = "dial_failed"
	TLSFailed        = "tls_failed"
	SASLFailed       = "sasl_failed"
	NotSent          = "not_sent"
	ResponseTooLarge = "response_too_large"
	Quota            = "quota"
	NoMatch          = "no_matching_topic"
	Unknown          = "unknown"
	ClientError      = "client_error"

	// Why franz-go gave up on a record or a request.

	Timeout    = "timeout"
	Retries    = "retries_exhausted"
	BufferFull = "buffer_full"
	Canceled   = "canceled"
	Aborted    = "aborted"
	Closed     = "client_closed"

	// Why the oldest waiting record of a partition does not move on, by where it waits.

	RecordStuck          = "record_stuck"
	NotCommitting        = "not_committing"
	Repeating            = "repeating"
	NotPolling           = "not_polling"
	Buffered             = "buffered"
	Paused               = "paused"
	UndecodableBatch     = "undecodable_batch"
	StaleFollower        = "stale_follower"
	FetchFailing         = "fetch_failing"
	NotFetched           = "not_fetched"
	NoRecords            = "no_records"
	BlockedByTransaction = "blocked_by_transaction"

	// Why lag grows.

	HotPartition   = "hot_partition"
	MoreTraffic    = "more_traffic"
	SlowerHandling = "slower_handling"
	TooSlow        = "too_slow"

	// Why records are lost, or about to be.

	Retention = "retention"

	// Why a consumer's position has jumped.

	LogDiverged    = "log_diverged"
	UnknownEpoch   = "unknown_epoch"
	TopicRecreated = "topic_recreated"
	CommitPastEnd  = "commit_past_end"
	CommitLost     = "commit_lost"
	NoCommit       = "no_commit"
	ResetPolicy    = "reset_policy"

	// Which records a commit takes, or should have.

	MarkedRecords = "marked_records"
	PolledRecords = "polled_records"
	ManualCommit  = "manual_commit"

	// Why a tracked record is not finished.

	Running    = "running"
	Failing    = "failing"
	NotStarted = "not_started"

	// Why kmon cannot see all that a client does.

	HooksOnly         = "hooks_only"
	DialerReplaced    = "dialer_replaced"
	SharedOptions     = "shared_options"
	UnreadableOptions = "unreadable_options"
	TooManyTopics     = "too_many_topics"
	TooManyPartitions = "too_many_partitions"
	TooManyRecords    = "too_many_records"
)

// OfCode returns the name of a Kafka error code other than 0.
func OfCode(code int16) string { return kerr.TypedErrorForCode(code).Message }

// Of returns the cause of an error from franz-go, which must not be nil. An error that it
// does not recognize is a ClientError.
func Of(err error) string {
	if kafka, ok := errors.AsType[*kerr.Error](err); ok {
		return kafka.Message
	}
	switch {
	case errors.Is(err, kgo.ErrClientClosed):
		return Closed
	case errors.Is(err, kgo.ErrAborting):
		return Aborted
	case errors.Is(err, context.Canceled):
		return Canceled
	case errors.Is(err, kgo.ErrRecordTimeout):
		return Timeout
	case errors.Is(err, kgo.ErrRecordRetries):
		return Retries
	case errors.Is(err, kgo.ErrMaxBuffered):
		return BufferFull
	case strings.Contains(err.Error(), "exceeds BrokerMaxReadBytes"): // franz-go does not export this error
		return ResponseTooLarge
	case isTLS(err):
		return TLSFailed
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return DialFailed
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return Timeout
	}
	if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
		return NoResponse
	}
	for _, closed := range [...]error{io.EOF, io.ErrUnexpectedEOF, io.ErrClosedPipe, net.ErrClosed, syscall.ECONNRESET, syscall.EPIPE} {
		if errors.Is(err, closed) {
			return ConnectionClosed
		}
	}
	return ClientError
}

// isTLS falls back on the error's text, since few of crypto/tls's errors have a type.
func isTLS(err error) bool {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return true
	}
	return strings.Contains(err.Error(), "tls: ")
}

// ClosedByClient reports whether franz-go itself closed the connection while a
// request was using it. franz-go does not export that error, so this matches its text.
func ClosedByClient(err error) bool {
	return strings.Contains(err.Error(), "broker connection has died")
}

// Intended reports whether a cause means that the application itself ended the work.
func Intended(cause string) bool {
	return cause == Canceled || cause == Aborted || cause == Closed
}
