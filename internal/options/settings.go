package options

import (
	"context"
	"fmt"
	"maps"
	"math"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"
)

// A DialFunc is what kgo.Dialer takes.
type DialFunc = func(ctx context.Context, network, host string) (net.Conn, error)

// Settings are the values of the options that kmon needs to know. They share no
// map or slice with the user, who is free to change those afterwards.
type Settings struct {
	// Unreadable names the options that this version of franz-go does not return as kmon
	// expects. Their fields hold a fallback: the value that is least likely to cause a
	// false finding. Code that needs the true value calls Knows or Require first.
	Unreadable []string

	ClientID string

	Seeds          []string
	Dial           DialFunc // the dialer in effect, which also does the TLS handshake
	TLS            bool     // set by DialTLSConfig or DialTLS; false if only the user's own dialer does TLS
	SASL           []sasl.Mechanism
	MinVersions    *kversion.Versions
	MaxVersions    *kversion.Versions
	MetadataMaxAge time.Duration

	Linger             time.Duration
	ManualFlushing     bool
	MaxBufferedRecords int64
	MaxBufferedBytes   int64 // 0 is no limit
	Transactional      bool
	TransactionalID    string
	Acks               kgo.Acks
	NotIdempotent      bool
	Uncompressed       bool
	MaxBatchBytes      int32

	Topics               []string // names, or patterns under Regex
	Regex                bool
	Partitions           map[string]map[int32]kgo.Offset // set only by ReadNew
	ReadCommitted        bool
	KeepsControlRecords  bool
	StartOffset          kgo.Offset
	ResetOffset          kgo.Offset
	FetchMinBytes        int32
	MaxPartitionBytes    int32
	FetchMaxWait         time.Duration
	MaxConcurrentFetches int // negative is no limit; 0 fetches only during a poll

	Group              string
	ShareGroup         string
	Static             bool // whether it has an InstanceID
	Balancers          []kgo.GroupBalancer
	ServerSideBalancer bool
	GreedyCommits      bool
	CommitsMarks       bool
	ManualCommits      bool
	CommitInterval     time.Duration // between autocommits
	RevokeCallback     bool          // OnPartitionsRevoked; valid only inside OnNewClient, after which franz-go sets its own
	OffsetCallbacks    bool          // OnOffsetsFetched or AdjustFetchOffsetsFn
	AdjustsOffsets     bool          // AdjustFetchOffsetsFn
	Callbacks          []string      // the full names of the group's callbacks that are set; valid only inside OnNewClient too
	BlockRebalance     bool
	HeartbeatInterval  time.Duration
	SessionTimeout     time.Duration
	RebalanceTimeout   time.Duration
}

// longTimeout is the fallback for a timeout that cannot be read. It is the default of the
// broker's group.max.session.timeout.ms.
const longTimeout = 30 * time.Minute

// Read returns a client's settings, except for Partitions. It calls only OptValues, so
// it is safe inside OnNewClient, and at any time after.
//
// To add an option, read it with value if its zero value can cause no false finding, and
// otherwise with valueOr and a fallback.
func Read(cl *kgo.Client) Settings {
	r := &reader{cl: cl}
	sessionTimeout := valueOr(r, "SessionTimeout", longTimeout)
	transactionalID := value[string](r, "TransactionalID")
	s := Settings{
		ClientID: valueOr(r, "ClientID", "kgo"),

		Seeds:          slices.Clone(value[[]string](r, "SeedBrokers")),
		Dial:           r.dialer(),
		TLS:            r.usesTLS(),
		SASL:           slices.Clone(value[[]sasl.Mechanism](r, "SASL")),
		MinVersions:    cloneVersions(value[*kversion.Versions](r, "MinVersions")),
		MaxVersions:    cloneVersions(value[*kversion.Versions](r, "MaxVersions")),
		MetadataMaxAge: valueOr(r, "MetadataMaxAge", time.Hour), // the most that franz-go allows

		Linger:             valueOr(r, "ProducerLinger", time.Minute), // the most that franz-go allows
		ManualFlushing:     valueOr(r, "ManualFlushing", true),
		MaxBufferedRecords: value[int64](r, "MaxBufferedRecords"),
		MaxBufferedBytes:   value[int64](r, "MaxBufferedBytes"),
		Transactional:      transactionalID != "",
		TransactionalID:    transactionalID,
		Acks:               valueOr(r, "RequiredAcks", kgo.AllISRAcks()),
		NotIdempotent:      value[bool](r, "DisableIdempotentWrite"),
		Uncompressed:       r.isNil("WithCompressor"),
		MaxBatchBytes:      valueOr[int32](r, "ProducerBatchMaxBytes", math.MaxInt32),

		Topics:               slices.Sorted(slices.Values(value[[]string](r, "ConsumeTopics"))),
		Regex:                value[bool](r, "ConsumeRegex"),
		ReadCommitted:        valueOr[int8](r, "FetchIsolationLevel", 1) == 1, // read_committed gives the smaller lag
		KeepsControlRecords:  value[bool](r, "KeepControlRecords"),
		StartOffset:          value[kgo.Offset](r, "ConsumeStartOffset"),
		ResetOffset:          value[kgo.Offset](r, "ConsumeResetOffset"),
		FetchMinBytes:        value[int32](r, "FetchMinBytes"),
		MaxPartitionBytes:    valueOr[int32](r, "FetchMaxPartitionBytes", math.MaxInt32),
		FetchMaxWait:         valueOr(r, "FetchMaxWait", longTimeout),
		MaxConcurrentFetches: valueOr(r, "MaxConcurrentFetches", -1),

		Group:              value[string](r, "ConsumerGroup"),
		ShareGroup:         value[string](r, "ShareGroup"),
		Static:             valueOr(r, "InstanceID", "unknown") != "", // a static member may leave without a request
		Balancers:          slices.Clone(value[[]kgo.GroupBalancer](r, "Balancers")),
		ServerSideBalancer: value[bool](r, "ServerSideBalancer"),
		GreedyCommits:      value[bool](r, "GreedyAutoCommit"),
		CommitsMarks:       value[bool](r, "AutoCommitMarks"),
		ManualCommits:      valueOr(r, "DisableAutoCommit", true),
		CommitInterval:     valueOr(r, "AutoCommitInterval", longTimeout),
		BlockRebalance:     valueOr(r, "BlockRebalanceOnPoll", true),
		HeartbeatInterval:  valueOr(r, "HeartbeatInterval", sessionTimeout),
		SessionTimeout:     sessionTimeout,
		RebalanceTimeout:   valueOr(r, "RebalanceTimeout", longTimeout),
	}
	s.readCallbacks(r)
	s.Unreadable = r.unreadable
	return s
}

// ReadNew is like [Read], but also sets Partitions. It may only be called inside
// OnNewClient, because franz-go returns the user's own map, to which the user may be
// writing once the client is built.
func ReadNew(cl *kgo.Client) Settings {
	s := Read(cl)
	r := &reader{cl: cl, unreadable: s.Unreadable}
	s.Partitions = maps.Clone(value[map[string]map[int32]kgo.Offset](r, "ConsumePartitions"))
	for topic, offsets := range s.Partitions {
		s.Partitions[topic] = maps.Clone(offsets)
	}
	s.Unreadable = r.unreadable
	return s
}

// Knows reports whether all of the options could be read.
func (s *Settings) Knows(options ...string) bool {
	return !slices.ContainsFunc(s.Unreadable, func(option string) bool { return slices.Contains(options, option) })
}

// Require returns an ErrUnreadable that names those of the options that could not be read.
func (s *Settings) Require(options ...string) error {
	var missing []string
	for _, option := range options {
		if !s.Knows(option) {
			missing = append(missing, "kgo."+option)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("%w: kmon cannot read %s; upgrade kmon along with franz-go", ErrUnreadable, strings.Join(missing, ", "))
}

// cloneVersions copies the version of each request key, which is all that a client takes
// from MinVersions and MaxVersions.
func cloneVersions(versions *kversion.Versions) *kversion.Versions {
	if versions == nil {
		return nil
	}
	clone := new(kversion.Versions)
	clone.SetMaxKeyVersion(-1, -1) // makes the map now, or the first readers would race to make it
	versions.EachMaxKeyVersion(clone.SetMaxKeyVersion)
	return clone
}

// Autocommits reports whether franz-go commits by itself, if the client is in a group.
func (s *Settings) Autocommits() bool { return !s.ManualCommits && !s.Transactional }
