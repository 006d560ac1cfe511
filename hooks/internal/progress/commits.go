package progress

// A CommitSample is what franz-go tells of a member's commits. It stands in for
// the wire where that does not show them. The marks alone would not do, because
// franz-go no longer gives a mark once it is committed.
type CommitSample struct {
	Polled    Offsets
	Committed Offsets
}

// CommitsSampled takes a sample, and keeps it until the next.
func (p *Progress) CommitsSampled(sample CommitSample) {
	if sample.showsCommitSince(p.lastCommits) {
		p.Progressed()
	}
	p.lastCommits = sample
}

// showsCommitSince leaves out the offsets that came with a newly assigned partition.
func (s CommitSample) showsCommitSince(earlier CommitSample) bool {
	for topic, partitions := range s.Committed {
		for partition, committed := range partitions {
			before, hadCommit := earlier.Committed[topic][partition]
			_, hadRecords := earlier.Polled[topic][partition]
			if (hadCommit || hadRecords) && committed.Offset != before.Offset {
				return true
			}
		}
	}
	return false
}
