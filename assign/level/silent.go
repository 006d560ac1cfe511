package level

import (
	"maps"
	"slices"

	"example.com/kmon/internal/side"
)

// A commitCheck stands in for the reports of members that make none: those on Fair
// or an older Balancer. franz-go calls the revoke callback before every join, so a
// member that is behind has committed by the time that the leader balances, unless
// its callback does not commit. An autocommit at that time hides the fault, so it
// can take a few rounds to find.
//
// It holds each such member's commits from before the round, by member ID.
type commitCheck map[string]offsets

func (h *history) commitCheck(s sample) commitCheck {
	check := commitCheck{}
	for _, key := range s.roster.keys {
		t := h.members[key]
		if !t.silent || !t.behind {
			continue
		}
		check[t.id] = offsets{}
		for _, name := range t.partitions {
			if commit, committed := s.commits[name]; committed {
				check[t.id][name] = commit
			}
		}
	}
	return check
}

func (c commitCheck) partitions() (all []side.Partition) {
	for _, before := range c {
		all = slices.AppendSeq(all, maps.Keys(before))
	}
	return all
}

// failures returns the members of which every commit is known to have stood still.
func (c commitCheck) failures(now offsets) (memberIDs []string) {
	for id, before := range c {
		stood := true
		for name, commit := range before {
			current, known := now[name]
			stood = stood && known && current <= commit
		}
		if stood {
			memberIDs = append(memberIDs, id)
		}
	}
	return memberIDs
}
