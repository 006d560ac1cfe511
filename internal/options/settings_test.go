package options

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// withoutDialer is needed because functions cannot be compared.
func withoutDialer(t *testing.T, s Settings) Settings {
	require.NotNil(t, s.Dial)
	s.Dial = nil
	return s
}

func onRevoked(context.Context, *kgo.Client, map[string][]int32) {}

func onFetched(context.Context, *kgo.Client, *kmsg.OffsetFetchResponse) error { return nil }

func adjust(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	return offsets, nil
}

type namedMechanism struct{ sasl.Mechanism }

func TestEverySettingIsRead(t *testing.T) {
	mechanism := &namedMechanism{plain.Auth{User: "u", Pass: "p"}.AsMechanism()}
	oldest, newest := kversion.V2_1_0(), kversion.V3_9_0()
	partitions := map[string]map[int32]kgo.Offset{"orders": {3: kgo.NewOffset().At(7)}}
	defaults, err := Probe()
	require.NoError(t, err)

	// Reflection, so that a new setting without a case here fails the test.
	changed := map[string]bool{"Dial": true, "Unreadable": true} // which have tests of their own
	for name, c := range map[string]struct {
		opts []kgo.Opt
		want func(*Settings)
	}{
		"connection": {
			[]kgo.Opt{
				kgo.ClientID("billing"), kgo.SeedBrokers("127.0.0.1:1", "127.0.0.1:2"), kgo.DialTLSConfig(new(tls.Config)),
				kgo.SASL(mechanism), kgo.MinVersions(oldest), kgo.MaxVersions(newest), kgo.MetadataMaxAge(time.Minute),
			},
			func(s *Settings) {
				s.MetadataMaxAge = time.Minute
				s.ClientID = "billing"
				s.Seeds = []string{"127.0.0.1:1", "127.0.0.1:2"}
				s.TLS = true
				s.SASL = []sasl.Mechanism{mechanism}
				s.MinVersions = cloneVersions(oldest)
				s.MaxVersions = cloneVersions(newest)
			},
		},
		"DialTLS": {[]kgo.Opt{kgo.DialTLS()}, func(s *Settings) { s.TLS = true }},
		"producer": {
			[]kgo.Opt{kgo.ProducerLinger(time.Second), kgo.ManualFlushing(), kgo.MaxBufferedRecords(11), kgo.MaxBufferedBytes(1 << 22)},
			func(s *Settings) {
				s.Linger = time.Second
				s.ManualFlushing = true
				s.MaxBufferedRecords = 11
				s.MaxBufferedBytes = 1 << 22
			},
		},
		"transactions": {[]kgo.Opt{kgo.TransactionalID("payments")}, func(s *Settings) {
			s.Transactional = true
			s.TransactionalID = "payments"
		}},
		"patterns": {
			[]kgo.Opt{kgo.ConsumeTopics("b.*", "a.*"), kgo.ConsumeRegex()},
			func(s *Settings) {
				s.Topics = []string{"a.*", "b.*"}
				s.Regex = true
			},
		},
		"partitions": {
			[]kgo.Opt{kgo.ConsumePartitions(partitions), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords()},
			func(s *Settings) {
				s.Partitions = partitions
				s.ReadCommitted = true
				s.KeepsControlRecords = true
			},
		},
		"fetching": {
			[]kgo.Opt{kgo.FetchMaxWait(time.Second), kgo.MaxConcurrentFetches(2)},
			func(s *Settings) {
				s.FetchMaxWait = time.Second
				s.MaxConcurrentFetches = 2
			},
		},
		"writing": {
			[]kgo.Opt{kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite(), kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(4096)},
			func(s *Settings) {
				s.Acks = kgo.NoAck()
				s.NotIdempotent = true
				s.Uncompressed = true
				s.MaxBatchBytes = 4096
			},
		},
		"reading": {
			[]kgo.Opt{
				kgo.ConsumerGroup("billing"), kgo.GreedyAutoCommit(), kgo.ConsumeResetOffset(kgo.NewOffset().AtEnd()),
				kgo.FetchMinBytes(9), kgo.FetchMaxPartitionBytes(99),
			},
			func(s *Settings) {
				s.Group = "billing"
				s.GreedyCommits = true
				s.FetchMinBytes = 9
				s.MaxPartitionBytes = 99
				s.StartOffset = kgo.NewOffset().AtEnd()
				s.ResetOffset = kgo.NewOffset().AtEnd()
			},
		},
		"group": {
			[]kgo.Opt{
				kgo.ConsumerGroup("billing"), kgo.InstanceID("pod-1"), kgo.Balancers(kgo.RangeBalancer()),
				kgo.HeartbeatInterval(time.Second), kgo.SessionTimeout(7 * time.Second), kgo.RebalanceTimeout(9 * time.Second),
				kgo.AutoCommitInterval(time.Minute),
			},
			func(s *Settings) {
				s.Group = "billing"
				s.Static = true
				s.Balancers = []kgo.GroupBalancer{kgo.RangeBalancer()}
				s.HeartbeatInterval = time.Second
				s.SessionTimeout = 7 * time.Second
				s.RebalanceTimeout = 9 * time.Second
				s.CommitInterval = time.Minute
			},
		},
		"server-side balancer": {
			[]kgo.Opt{kgo.ConsumerGroup("billing"), kgo.ServerSideBalancer()},
			func(s *Settings) {
				s.Group = "billing"
				s.ServerSideBalancer = true
			},
		},
		"blocked rebalances": {
			[]kgo.Opt{kgo.ConsumerGroup("billing"), kgo.BlockRebalanceOnPoll()},
			func(s *Settings) {
				s.Group = "billing"
				s.BlockRebalance = true
			},
		},
		"marks": {
			[]kgo.Opt{kgo.ConsumerGroup("billing"), kgo.AutoCommitMarks(), kgo.OnPartitionsRevoked(onRevoked)},
			func(s *Settings) {
				s.Group = "billing"
				s.CommitsMarks = true
				s.RevokeCallback = true
				s.Callbacks = []string{"example.com/kmon/internal/options.onRevoked"}
			},
		},
		"own offsets": {
			[]kgo.Opt{
				kgo.ConsumerGroup("billing"), kgo.DisableAutoCommit(),
				kgo.OnOffsetsFetched(onFetched),
			},
			func(s *Settings) {
				s.Group = "billing"
				s.ManualCommits = true
				s.OffsetCallbacks = true
				s.Callbacks = []string{"example.com/kmon/internal/options.onFetched"}
			},
		},
		"adjusted offsets": {
			[]kgo.Opt{kgo.ConsumerGroup("billing"), kgo.DisableAutoCommit(), kgo.AdjustFetchOffsetsFn(adjust)},
			func(s *Settings) {
				s.Group = "billing"
				s.ManualCommits = true
				s.OffsetCallbacks = true
				s.AdjustsOffsets = true
				s.Callbacks = []string{"example.com/kmon/internal/options.adjust"}
			},
		},
		"share group": {
			[]kgo.Opt{kgo.ShareGroup("jobs"), kgo.ConsumeTopics("orders")},
			func(s *Settings) {
				s.ShareGroup = "jobs"
				s.Topics = []string{"orders"}
				s.FetchMaxWait = time.Second / 2
			},
		},
	} {
		want := withoutDialer(t, defaults)
		c.want(&want)
		got, err := Probe(c.opts...)
		require.NoError(t, err, name)
		assert.Equal(t, want, withoutDialer(t, got), name)

		for field, v := range reflect.ValueOf(want).Fields() {
			if !reflect.DeepEqual(v.Interface(), reflect.ValueOf(defaults).FieldByIndex(field.Index).Interface()) {
				changed[field.Name] = true
			}
		}
	}
	for field := range reflect.TypeFor[Settings]().Fields() {
		assert.True(t, changed[field.Name], "no case sets %s", field.Name)
	}
}

func TestReadGivesARealClientsSettings(t *testing.T) {
	opts := []kgo.Opt{kgo.ClientID("billing"), kgo.SeedBrokers("127.0.0.1:1"), kgo.MaxBufferedRecords(11)}
	cl, err := kgo.NewClient(opts...)
	require.NoError(t, err)
	defer cl.Close()

	read := Read(cl)
	assert.Empty(t, read.Unreadable)
	probed, err := Probe(opts...)
	require.NoError(t, err)
	assert.Equal(t, "billing", read.ClientID)
	assert.Equal(t, withoutDialer(t, probed), withoutDialer(t, read))

	t.Run("a setting that is gone or of another type is unreadable", func(t *testing.T) {
		for _, option := range []string{"NoSuchOption", "ClientID"} {
			r := &reader{cl: cl}
			assert.Zero(t, value[int](r, option))
			s := Settings{Unreadable: r.unreadable}
			require.ErrorIs(t, s.Require("SASL", option), ErrUnreadable)
			require.ErrorContains(t, s.Require("SASL", option), option)
			assert.NoError(t, s.Require("SASL"))
		}
	})
}

func TestDialIsTheLastDialerGiven(t *testing.T) {
	failWith := func(err error) kgo.Opt {
		return kgo.Dialer(func(context.Context, string, string) (net.Conn, error) { return nil, err })
	}
	last := errors.New("last")
	s, err := Probe(failWith(errors.New("first")), failWith(last))
	require.NoError(t, err)
	_, err = s.Dial(t.Context(), "tcp", "")
	assert.Same(t, last, err)
}

func TestDialDoesTheTLSHandshake(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	s, err := Probe(kgo.DialTLSConfig(server.Client().Transport.(*http.Transport).TLSClientConfig))
	require.NoError(t, err)

	conn, err := s.Dial(t.Context(), "tcp", server.Listener.Addr().String())
	require.NoError(t, err)
	defer conn.Close()
	require.IsType(t, new(tls.Conn), conn)
	assert.NotEmpty(t, conn.(*tls.Conn).ConnectionState().VerifiedChains)
}
