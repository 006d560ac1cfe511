package options

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"
)

// A DialFunc is what kgo.Dialer takes.
type DialFunc = func(ctx context.Context, network, host string) (net.Conn, error)

// The types of a group's callbacks.
type (
	partitionsFunc = func(context.Context, *kgo.Client, map[string][]int32)
	fetchedFunc    = func(context.Context, *kgo.Client, *kmsg.OffsetFetchResponse) error
	adjustFunc     = func(context.Context, map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error)
)

// Settings are the values of the options that kmon needs to know.
type Settings struct {
	ClientID string

	Seeds          []string
	Dial           DialFunc // the effective dialer, which does the TLS handshake too
	TLS            bool     // set with DialTLSConfig; a user's own dialer may hide it
	SASL           []sasl.Mechanism
	MinVersions    *kversion.Versions
	MaxVersions    *kversion.Versions
	MetadataMaxAge time.Duration

	Linger             time.Duration
	ManualFlushing     bool
	MaxBufferedRecords int64
	MaxBufferedBytes   int64 // 0 is no limit
	Transactional      bool
	Acks               kgo.Acks
	NotIdempotent      bool
	Uncompressed       bool
	MaxBatchBytes      int32

	Topics                   []string // names, or patterns under Regex
	Regex                    bool
	Partitions               map[string]map[int32]kgo.Offset
	ReadCommitted            bool
	StartOffset, ResetOffset kgo.Offset
	FetchMinBytes            int32
	MaxPartitionBytes        int32
	FetchMaxWait             time.Duration
	MaxConcurrentFetches     int // negative is no limit; 0 fetches only during a poll

	Group              string
	ShareGroup         string
	Static             bool
	Balancers          []kgo.GroupBalancer
	ServerSideBalancer bool
	GreedyCommits      bool
	CommitsMarks       bool
	ManualCommits      bool
	RevokeCallback     bool // right only inside OnNewClient, after which franz-go sets its own
	OffsetCallbacks    bool // OnOffsetsFetched or AdjustFetchOffsetsFn
	BlockRebalance     bool
	HeartbeatInterval  time.Duration
	SessionTimeout     time.Duration
	RebalanceTimeout   time.Duration
}

// Read returns a client's settings. It calls only OptValue, so it is safe inside
// OnNewClient. A setting of an unexpected type stays zero and gives ErrSurprise.
func Read(cl *kgo.Client) (Settings, error) {
	r := &reader{cl: cl}
	s := Settings{
		ClientID: value[string](r, "ClientID"),

		Seeds:          value[[]string](r, "SeedBrokers"),
		Dial:           value[DialFunc](r, "Dialer"),
		TLS:            value[*tls.Config](r, "DialTLSConfig") != nil,
		SASL:           value[[]sasl.Mechanism](r, "SASL"),
		MinVersions:    value[*kversion.Versions](r, "MinVersions"),
		MaxVersions:    value[*kversion.Versions](r, "MaxVersions"),
		MetadataMaxAge: value[time.Duration](r, "MetadataMaxAge"),

		Linger:             value[time.Duration](r, "ProducerLinger"),
		ManualFlushing:     value[bool](r, "ManualFlushing"),
		MaxBufferedRecords: value[int64](r, "MaxBufferedRecords"),
		MaxBufferedBytes:   value[int64](r, "MaxBufferedBytes"),
		Transactional:      value[string](r, "TransactionalID") != "",
		Acks:               value[kgo.Acks](r, "RequiredAcks"),
		NotIdempotent:      value[bool](r, "DisableIdempotentWrite"),
		Uncompressed:       cl.OptValue("WithCompressor") == nil,
		MaxBatchBytes:      value[int32](r, "ProducerBatchMaxBytes"),

		Topics:               value[[]string](r, "ConsumeTopics"),
		Regex:                value[bool](r, "ConsumeRegex"),
		Partitions:           value[map[string]map[int32]kgo.Offset](r, "ConsumePartitions"),
		ReadCommitted:        value[int8](r, "FetchIsolationLevel") == 1,
		StartOffset:          value[kgo.Offset](r, "ConsumeStartOffset"),
		ResetOffset:          value[kgo.Offset](r, "ConsumeResetOffset"),
		FetchMinBytes:        value[int32](r, "FetchMinBytes"),
		MaxPartitionBytes:    value[int32](r, "FetchMaxPartitionBytes"),
		FetchMaxWait:         value[time.Duration](r, "FetchMaxWait"),
		MaxConcurrentFetches: value[int](r, "MaxConcurrentFetches"),

		Group:              value[string](r, "ConsumerGroup"),
		ShareGroup:         value[string](r, "ShareGroup"),
		Static:             value[string](r, "InstanceID") != "",
		Balancers:          value[[]kgo.GroupBalancer](r, "Balancers"),
		ServerSideBalancer: value[bool](r, "ServerSideBalancer"),
		GreedyCommits:      value[bool](r, "GreedyAutoCommit"),
		CommitsMarks:       value[bool](r, "AutoCommitMarks"),
		ManualCommits:      value[bool](r, "DisableAutoCommit"),
		RevokeCallback:     value[partitionsFunc](r, "OnPartitionsRevoked") != nil,
		OffsetCallbacks:    value[fetchedFunc](r, "OnOffsetsFetched") != nil || value[adjustFunc](r, "AdjustFetchOffsetsFn") != nil,
		BlockRebalance:     value[bool](r, "BlockRebalanceOnPoll"),
		HeartbeatInterval:  value[time.Duration](r, "HeartbeatInterval"),
		SessionTimeout:     value[time.Duration](r, "SessionTimeout"),
		RebalanceTimeout:   value[time.Duration](r, "RebalanceTimeout"),
	}
	if r.err == nil && s.Dial == nil {
		r.err = fmt.Errorf("%w: there is no dialer", ErrSurprise)
	}
	return s, r.err
}

type reader struct {
	cl  *kgo.Client
	err error
}

func value[T any](r *reader, option string) T {
	v, ok := r.cl.OptValue(option).(T)
	if !ok && r.err == nil {
		r.err = fmt.Errorf("%w: %s is not a %T", ErrSurprise, option, v)
	}
	return v
}
