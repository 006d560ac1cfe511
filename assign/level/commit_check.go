package level

import (
	"maps"
	"slices"

	"example.com/kmon/internal/side"
)

// A commitCheck finds out whether the members that send no joinReport commit when
// they revoke. Those are the members that run Fair or an older Balancer.
//
// franz-go calls the revoke callback before every join. So the commits of a member
// that is behind have moved by the time that the leader assigns, unless its
// callback does not commit. An autocommit at the same time hides that fault, so
// finding it can take a few rounds.
//
// The map has each such member's commits from before the round, by member ID.
type commitCheck map[string]offsets

// newCommitCheck returns the check for a rebalance that starts after sample s. It
// leaves out members that are not behind, since they may have nothing to commit.
func (h *history) newCommitCheck(s sample) commitCheck {
	check := commitCheck{}
	for _, key := range s.joined.keys {
		member := h.members[key]
		if !member.nonReporting || !member.behind {
			continue
		}
		before := offsets{}
		for _, partition := range member.partitions {
			if commit, hasCommit := s.commits[partition]; hasCommit {
				before[partition] = commit
			}
		}
		check[member.memberID] = before
	}
	return check
}

// partitions returns the partitions whose commits the check needs.
func (c commitCheck) partitions() []side.Partition {
	var all []side.Partition
	for _, before := range c {
		all = slices.AppendSeq(all, maps.Keys(before))
	}
	return all
}

// failedMembers returns the IDs of the members that have committed nothing, given
// the commits that could be read during the round.
func (c commitCheck) failedMembers(commits offsets) []string {
	var failed []string
	for memberID, before := range c {
		if noneAdvanced(before, commits) {
			failed = append(failed, memberID)
		}
	}
	return failed
}

// noneAdvanced reports whether every commit in before is known not to have risen.
func noneAdvanced(before, after offsets) bool {
	for partition, earlier := range before {
		later, known := after[partition]
		if !known || later > earlier {
			return false
		}
	}
	return true
}
