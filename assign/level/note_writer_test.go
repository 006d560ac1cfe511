//go:build synctests

package level_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/test/workload"
)

// A commitLog has the commits that a lone partition's coordinator was sent.
type commitLog struct {
	mu      sync.Mutex
	commits []kmsg.OffsetCommitRequestTopicPartition
}

func logCommits(s *simulation) *commitLog {
	log := new(commitLog)
	s.Kfake().ControlKey(kmsg.OffsetCommit.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		log.mu.Lock()
		defer log.mu.Unlock()
		for _, topic := range req.(*kmsg.OffsetCommitRequest).Topics {
			log.commits = append(log.commits, topic.Partitions...)
		}
		return nil, nil, false
	})
	return log
}

// count also checks that no note changed an offset.
func (l *commitLog) count(t *testing.T) (plain, notes int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, commit := range l.commits {
		if !strings.Contains(*commit.Metadata, "kmon-level") {
			plain++
			continue
		}
		notes++
		require.Positive(t, i, "a note came before any commit")
		assert.Equal(t, l.commits[i-1].Offset, commit.Offset)
		assert.Equal(t, l.commits[i-1].LeaderEpoch, commit.LeaderEpoch)
	}
	return plain, notes
}

func withLoneMember(t *testing.T, config memberConfig, opts []kgo.Opt, test func(*testing.T, *simulation, *commitLog)) {
	inSmallGroup(t, func(sc *scenario) {
		*sc = evenGroup(1, 1)
		sc.configOf = everyone(config)
		sc.memberOpts = func(int) []kgo.Opt { return opts }
	}, func(t *testing.T, s *simulation) { test(t, s, logCommits(s)) })
}

func TestOnlyABusyMemberLeavesNotes(t *testing.T) {
	withLoneMember(t, memberConfig{}, nil, func(t *testing.T, s *simulation, log *commitLog) {
		s.produceFor(0.9, 300)
		plain, notes := log.count(t)
		require.Greater(t, plain, 50)
		assert.Zero(t, notes)

		s.produceFor(2, 300)
		_, notes = log.count(t)
		assert.InDelta(t, 300/5, notes, 10, "about one for each autocommit")
	})
}

func TestAMemberThatStopsCommittingStopsLeavingNotes(t *testing.T) {
	withLoneMember(t, memberConfig{}, nil, func(t *testing.T, s *simulation, log *commitLog) {
		s.produceFor(2, 60)
		s.members[0].loop.Stop()
		s.produceFor(2, 70)
		_, before := log.count(t)
		require.Positive(t, before)

		s.produceFor(2, 120)
		_, after := log.count(t)
		assert.Equal(t, before, after)
	})
}

func TestANoteNeverReplacesTheApplicationsMetadata(t *testing.T) {
	withOwnMetadata := kgo.PreCommitFnContext(context.Background(), func(req *kmsg.OffsetCommitRequest) error {
		req.Topics[0].Partitions[0].Metadata = new("checkpoint 7")
		return nil
	})
	withLoneMember(t, memberConfig{commits: commitsAfterEachPoll}, nil, func(t *testing.T, s *simulation, log *commitLog) {
		m := s.members[0]
		m.loop.Stop()
		workload.Send(t, s.producer, "orders", 0, 1000)
		for range 60 {
			m.PollRecords(t.Context(), 1)
			time.Sleep(3 * time.Second)
			require.Positive(t, m.BufferedFetchRecords())
			require.NoError(t, m.CommitUncommittedOffsets(withOwnMetadata))
			m.AllowRebalance()
		}
		plain, notes := log.count(t)
		require.Equal(t, 60, plain)
		assert.Zero(t, notes)
	})
}

func TestANoteNeverUndoesASeek(t *testing.T) {
	opts := []kgo.Opt{kgo.AutoCommitInterval(40 * time.Second)}
	withLoneMember(t, memberConfig{}, opts, func(t *testing.T, s *simulation, log *commitLog) {
		m := s.members[0]
		s.produceFor(3, 50)
		_, notes := log.count(t)
		require.Positive(t, notes)
		committed := m.CommittedOffsets()["orders"][0]
		require.Greater(t, committed.Offset, int64(60))

		m.loop.Stop()
		m.SetOffsets(map[string]map[int32]kgo.EpochOffset{"orders": {0: {Epoch: committed.Epoch, Offset: 1}}})
		s.produceFor(3, 20)
		assert.EqualValues(t, 1, m.MarkedOffsets()["orders"][0].Offset)
	})
}

func TestATransactionalMemberLeavesNoNotes(t *testing.T) {
	opts := []kgo.Opt{kgo.TransactionalID("billing-0")}
	withLoneMember(t, memberConfig{commits: commitsAfterEachPoll}, opts, func(t *testing.T, s *simulation, log *commitLog) {
		s.produceFor(2, 120)
		require.Positive(t, s.members[0].BufferedFetchRecords())
		plain, notes := log.count(t)
		require.Positive(t, plain)
		assert.Zero(t, notes)
	})
}
