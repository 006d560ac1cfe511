package level

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"example.com/kmon/internal/side"
)

// A membership is what a Balancer learns about its own member from that member's
// JoinGroup and SyncGroup requests.
type membership struct {
	mu sync.Mutex // guards all fields
	// owned is the member's assignment, sorted by topic and index. It is nil from
	// a join until its sync, and while the group uses another balancer. The slice
	// is replaced and never modified.
	owned []side.Partition
	// revoked has the partitions that the last sync took away while they had
	// uncommitted records, each with the offset up to which it had been polled.
	revoked offsets
	// leftUncommitted is true once a revoke has left polled records uncommitted. It
	// is never cleared, because the cause lies in the application's code.
	leftUncommitted bool
}

// onSync records a new assignment before franz-go revokes anything. uncommitted
// has the polled offsets that are not committed yet, and onSync takes it over.
func (m *membership) onSync(assigned map[string][]int32, uncommitted offsets) {
	var owned []side.Partition
	for topic, indexes := range assigned {
		for _, index := range indexes {
			partition := side.Partition{Topic: topic, Index: index}
			owned = append(owned, partition)
			delete(uncommitted, partition)
		}
	}
	slices.SortFunc(owned, func(a, b side.Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Index, b.Index))
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.owned = owned
	m.revoked = uncommitted
}

// onJoin records that the member is joining, and returns the offsets that it
// should have committed when it last revoked partitions.
func (m *membership) onJoin(ownsAny bool) offsets {
	m.mu.Lock()
	defer m.mu.Unlock()
	revoked := m.revoked
	lostSession := !ownsAny && len(m.owned) > 0
	m.owned = nil
	m.revoked = nil
	if lostSession {
		return nil // The member had no chance to commit, so its code is not at fault.
	}
	return revoked
}

func (m *membership) partitions() []side.Partition {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.owned
}

// report returns the member's joinReport, after checking that the revoked offsets
// were committed. The join that follows a revoke is the right time to check: the
// revoke callback has returned, and no other member can own the partitions yet.
func (m *membership) report(client groupClient, revoked offsets) joinReport {
	var commits offsets
	if len(revoked) > 0 {
		commits = client.fetchCommitsBriefly(slices.Collect(maps.Keys(revoked)))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for partition, commit := range commits {
		if commit < revoked[partition] {
			m.leftUncommitted = true
		}
	}
	return joinReport{Version: joinReportVersion, Uncommitted: m.leftUncommitted, pauses: client.pauses()}
}
