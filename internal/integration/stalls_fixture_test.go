package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

const (
	stallGrace = 2 * time.Second
	stallStuck = 6 * time.Second
)

// A consumerKind says how a consumer gets its partitions.
type consumerKind string

const (
	classicMember  consumerKind = "classic"
	kip848Member   consumerKind = "KIP-848"
	directConsumer consumerKind = "direct"
)

// A stallFixture is a topic of two partitions and a Monitor, for a consumer named
// "reader" whose work stops in partition 0.
type stallFixture struct {
	*topicLog
	findings *findingRecorder
	kind     consumerKind
	group    *consumerGroup // a direct consumer does not join it

	mu         sync.Mutex    // guards the fields below
	deliveries map[int64]int // how often polls have returned each offset of partition 0
	errs       []error       // from polls and from reading responses
}

func newStallFixture(t *testing.T, kind consumerKind) *stallFixture {
	c := newCluster(t)
	s := &stallFixture{topicLog: c.newTopicLog(2), kind: kind, deliveries: map[int64]int{}}
	s.findings = c.newFindingRecorder(kmon.WithGrace(stallGrace), kmon.WithStuck(stallStuck))
	s.group = c.newConsumerGroup(s.topic)
	return s
}

func (s *stallFixture) readerOpts(opts ...kgo.Opt) []kgo.Opt {
	opts = append(opts, kgo.WithHooks(s))
	switch s.kind {
	case directConsumer:
		direct := []kgo.Opt{kgo.ClientID("reader"), kgo.ConsumeTopics(s.topic), kgo.FetchMaxWait(250 * time.Millisecond)}
		return s.clientOpts(append(direct, opts...)...)
	case kip848Member:
		return s.group.memberOpts("reader", append(opts, kgo.ServerSideBalancer())...)
	default:
		return s.group.memberOpts("reader", opts...)
	}
}

func (s *stallFixture) newReader(opts ...kgo.Opt) *kgo.Client {
	s.t.Helper()
	return s.findings.newClient(s.readerOpts(opts...)...)
}

// keepPolling gives handle the records of each poll, until the test ends.
func (s *stallFixture) keepPolling(reader *kgo.Client, handle func([]*kgo.Record)) {
	background(s.t, func(ctx context.Context) {
		for ctx.Err() == nil {
			handle(s.note(reader.PollFetches(ctx)))
		}
	})
}

// note keeps what a poll has returned, and passes on its records.
func (s *stallFixture) note(fetches kgo.Fetches) []*kgo.Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	fetches.EachError(func(_ string, _ int32, err error) { s.errs = append(s.errs, err) })
	fetches.EachRecord(func(r *kgo.Record) {
		if r.Partition == 0 {
			s.deliveries[r.Offset]++
		}
	})
	return fetches.Records()
}

// OnBrokerRead keeps the errors that franz-go retries without telling a poll.
func (s *stallFixture) OnBrokerRead(_ kgo.BrokerMetadata, _ int16, _ int, _, _ time.Duration, err error) {
	if err == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.errs = append(s.errs, err)
}

func (s *stallFixture) deliveriesOf(offset int64) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.deliveries[offset]
}

// awaitDeliveries waits until polls have returned an offset of partition 0 at least so many times.
func (s *stallFixture) awaitDeliveries(offset int64, times int) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint("offset ", offset, " is polled"), func(t *assert.CollectT) {
		require.GreaterOrEqual(t, s.deliveriesOf(offset), times)
	})
}

func (s *stallFixture) awaitError(containing string) {
	s.t.Helper()
	eventually(s.t, "the reader meets an error", func(t *assert.CollectT) {
		s.mu.Lock()
		defer s.mu.Unlock()
		require.ErrorContains(t, errors.Join(s.errs...), containing)
	})
}

// awaitCommit waits until the brokers have this commit for partition 0.
func (s *stallFixture) awaitCommit(offset int64) {
	s.t.Helper()
	eventually(s.t, "the commit is as expected", func(t *assert.CollectT) {
		ctx, cancel := attemptContext()
		defer cancel()
		commits, err := s.admin.FetchOffsets(ctx, s.group.name)
		require.NoError(t, err)
		require.Equal(t, offset, commits[s.topic][0].At)
	})
}

// awaitFinding waits until the reader has had a finding with want's code, severity, cause,
// topic, partitions and offset. A cause, partitions or an offset that want lacks may be any.
func (s *stallFixture) awaitFinding(want health.Finding) {
	s.t.Helper()
	eventually(s.t, string(want.Code)+" is reported", func(t *assert.CollectT) {
		var reported []string
		for _, f := range s.findings.history() {
			reported = append(reported, describeLike(f, want))
		}
		require.Contains(t, reported, describeLike(want, want))
	})
}

func describeLike(f, model health.Finding) string {
	described := fmt.Sprintf("%s %s topic=%s", f.Severity, f.Code, f.Topic)
	if model.Cause != "" {
		described += " cause=" + f.Cause
	}
	if model.Partitions != nil {
		described += fmt.Sprint(" partitions=", f.Partitions)
	}
	if model.Offset != nil && f.Offset != nil {
		described += fmt.Sprint(" offset=", *f.Offset)
	}
	return described
}

// at places a finding at an offset of partition 0.
func (s *stallFixture) at(offset int64, f health.Finding) health.Finding {
	f.Topic = s.topic
	f.Partitions = []int32{0}
	f.Offset = &offset
	return f
}

// awaitPartition waits until check passes on what the Report says of partition 0.
func (s *stallFixture) awaitPartition(check func(*assert.CollectT, lag.Partition)) {
	s.t.Helper()
	eventually(s.t, "the partition is reported as expected", func(t *assert.CollectT) {
		consumer := s.findings.facts(t, "reader").Lag
		require.NotNil(t, consumer)
		i := slices.IndexFunc(consumer.Partitions, func(p lag.Partition) bool { return p.Topic == s.topic && p.Partition == 0 })
		require.GreaterOrEqual(t, i, 0, "the partition is not in the Report")
		check(t, consumer.Partitions[i])
	})
}
