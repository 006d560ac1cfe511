package hooks

// A commitSample is what franz-go tells of a member's commits. It stands in for
// the wire where that does not show them. The marks alone would not do: franz-go
// no longer gives one once it is committed.
type commitSample struct {
	polled, committed offsets
}

// seeCommits takes a sample.
func (m *member) seeCommits(sample commitSample) {
	if sample.showsCommitSince(m.lastCommitSample) {
		m.c.polls.progressed()
	}
	m.lastCommitSample = sample
}

// showsCommitSince leaves out the offsets that came with a newly assigned partition.
func (s commitSample) showsCommitSince(earlier commitSample) bool {
	for topic, partitions := range s.committed {
		for partition, committed := range partitions {
			before, hadCommit := earlier.committed[topic][partition]
			_, hadRecords := earlier.polled[topic][partition]
			if (hadCommit || hadRecords) && committed.Offset != before.Offset {
				return true
			}
		}
	}
	return false
}
