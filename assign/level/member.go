package level

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/side"
	"example.com/kmon/internal/task"
)

// checkTimeout is how long a rebalance may wait for commits to be read.
const checkTimeout = time.Second

// A groupClient is the user's client, as a member of its group.
type groupClient struct {
	*kgo.Client
	group string
}

func (c groupClient) look() look {
	return look{
		at:       time.Now(),
		polled:   offsetsOf(c.UncommittedOffsets()),
		commits:  offsetsOf(c.CommittedOffsets()),
		buffered: c.BufferedFetchRecords() > 0,
	}
}

func offsetsOf(byTopic map[string]map[int32]kgo.EpochOffset) offsets {
	all := offsets{}
	for topic, partitions := range byTopic {
		for index, at := range partitions {
			all[side.Partition{Topic: topic, Index: index}] = at.Offset
		}
	}
	return all
}

func (c groupClient) pauses() pauses {
	// Without arguments these two pause nothing.
	p := pauses{Topics: c.PauseFetchTopics(), Partitions: c.PauseFetchPartitions(nil)}
	maps.DeleteFunc(p.Partitions, func(_ string, partitions []int32) bool { return len(partitions) == 0 })
	p.sort()
	return p
}

// fetchCommits is never cancelled, since franz-go would then close the connection
// that the heartbeats use.
func (c groupClient) fetchCommits(partitions []side.Partition) map[side.Partition]side.Commit {
	return side.CommitQuery{Group: c.group, Partitions: partitions, Stable: true}.Fetch(c.Context(), c.Client)
}

// checkCommits returns the commits that could be read within checkTimeout. One
// that does not exist is negative.
func (c groupClient) checkCommits(partitions []side.Partition) offsets {
	answer := make(chan map[side.Partition]side.Commit, 1)
	go func() {
		defer task.Recover("reading commits")
		answer <- c.fetchCommits(partitions)
	}()
	ctx, cancel := context.WithTimeout(c.Context(), checkTimeout)
	defer cancel()

	known := offsets{}
	select {
	case <-ctx.Done():
	case commits := <-answer:
		for name, commit := range commits {
			if commit.Cause == "" {
				known[name] = commit.Offset
			}
		}
	}
	return known
}

// A membership is what a Balancer knows of its own member from its joins and syncs.
type membership struct {
	mu sync.Mutex
	// owned is sorted. It is nil from a join until its sync, and while the group
	// uses another balancer.
	owned []side.Partition
	// revoked has how far the partitions that the last sync took away had been
	// polled, where that was past their commits.
	revoked offsets
	// uncommitted stays set, since the cause is in the program.
	uncommitted bool
}

// sync takes an assignment before franz-go revokes anything. The polled offsets
// are those that are not committed yet.
func (m *membership) sync(assigned map[string][]int32, polled offsets) {
	var owned []side.Partition
	for topic, partitions := range assigned {
		for _, index := range partitions {
			name := side.Partition{Topic: topic, Index: index}
			owned = append(owned, name)
			delete(polled, name)
		}
	}
	slices.SortFunc(owned, func(a, b side.Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.owned = owned
	m.revoked = polled
}

// join returns what the member has revoked since its last join.
func (m *membership) join(ownsAny bool) (revoked offsets) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// A member that has lost its whole session had no chance to commit.
	if ownsAny || len(m.owned) == 0 {
		revoked = m.revoked
	}
	m.owned = nil
	m.revoked = nil
	return revoked
}

func (m *membership) partitions() []side.Partition {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.owned
}

// report checks the last revoke. The join that follows one is the time for that:
// the callback has returned, and nobody else can have the partitions yet.
func (m *membership) report(c groupClient, revoked offsets) report {
	var commits offsets
	if len(revoked) > 0 {
		commits = c.checkCommits(slices.Collect(maps.Keys(revoked)))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for name, commit := range commits {
		if commit < revoked[name] {
			m.uncommitted = true
		}
	}
	return report{Version: reportVersion, Uncommitted: m.uncommitted, pauses: c.pauses()}
}
