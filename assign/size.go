package assign

import (
	"cmp"
	"math"
	"slices"
)

// Sizing says how well partitions divide among members, and which nearby counts
// divide exactly. Counts that already divide are their own nearest.
type Sizing struct {
	Partitions int `json:"partitions"`
	Members    int `json:"members"`
	// Remainder is the number of partitions left after an equal share for all.
	Remainder int `json:"remainder"`
	// Usable is the share of the group's capacity in use, from 0 to 1, when its
	// fullest members are saturated and all partitions are equally busy.
	Usable float64 `json:"usable_capacity"`

	// FewerMembers and MoreMembers are the nearest member counts that divide
	// Partitions. MoreMembers is 0 if members outnumber partitions.
	FewerMembers int `json:"fewer_members"`
	MoreMembers  int `json:"more_members"`
	// FewerPartitions and MorePartitions are the nearest multiples of Members.
	// FewerPartitions is 0 if members outnumber partitions. Kafka cannot remove
	// partitions, so it suits only a new topic.
	FewerPartitions int `json:"fewer_partitions"`
	MorePartitions  int `json:"more_partitions"`
}

// Size returns the sizing of a group whose members all read these partitions.
// If either count is below 1, or beyond Kafka's 32 bits, only Partitions and
// Members are set.
func Size(partitions, members int) Sizing {
	s := Sizing{Partitions: partitions, Members: members}
	if min(partitions, members) < 1 || max(partitions, members) > math.MaxInt32 {
		return s
	}
	s.Remainder = partitions % members
	s.Usable = usable(partitions, members)
	s.FewerPartitions = partitions - s.Remainder
	s.MorePartitions = nextMultiple(partitions, members)
	for small := 1; small <= partitions/small; small++ {
		if partitions%small != 0 {
			continue
		}
		for _, divisor := range [...]int{small, partitions / small} {
			if divisor <= members {
				s.FewerMembers = max(s.FewerMembers, divisor)
			}
			isLowest := s.MoreMembers == 0 || divisor < s.MoreMembers
			if divisor >= members && isLowest {
				s.MoreMembers = divisor
			}
		}
	}
	return s
}

// nextMultiple returns the least multiple of members that is at least partitions.
func nextMultiple(partitions, members int) int { return ((partitions-1)/members + 1) * members }

func usable(partitions, members int) float64 {
	return float64(partitions) / float64(nextMultiple(partitions, members))
}

// A Suggestion is a partition count and how well it divides over a range of member
// counts. MeanUsable and WorstUsable are the mean and the lowest [Sizing.Usable]
// in that range.
type Suggestion struct {
	Partitions  int     `json:"partitions"`
	MeanUsable  float64 `json:"mean_usable"`
	WorstUsable float64 `json:"worst_usable"`
	// WorstMembers is the least member count that has WorstUsable.
	WorstMembers int `json:"worst_members"`
}

const (
	maxSuggestions         = 5
	maxSuggestedPartitions = 10_000
)

// SuggestPartitions returns up to five partition counts for a group that an
// autoscaler keeps between minMembers and maxMembers. The best MeanUsable comes
// first, and the smaller of two equal counts.
//
// Each count is at least maxMembers, so that no member idles, and at most
// maxPartitions and 10,000. If there is no such count, or the range is empty,
// it returns nil. A minMembers below 1 counts as 1.
func SuggestPartitions(minMembers, maxMembers, maxPartitions int) []Suggestion {
	minMembers = max(minMembers, 1)
	if minMembers > maxMembers {
		return nil
	}
	var all []Suggestion
	for partitions := maxMembers; partitions <= min(maxPartitions, maxSuggestedPartitions); partitions++ {
		all = append(all, evaluate(partitions, minMembers, maxMembers))
	}
	slices.SortStableFunc(all, func(a, b Suggestion) int { return cmp.Compare(b.MeanUsable, a.MeanUsable) })
	return slices.Clone(all[:min(len(all), maxSuggestions)])
}

func evaluate(partitions, minMembers, maxMembers int) Suggestion {
	s := Suggestion{Partitions: partitions, WorstUsable: 1, WorstMembers: minMembers}
	var sum float64
	for members := minMembers; members <= maxMembers; members++ {
		share := usable(partitions, members)
		sum += share
		if share < s.WorstUsable {
			s.WorstUsable = share
			s.WorstMembers = members
		}
	}
	s.MeanUsable = sum / float64(maxMembers-minMembers+1)
	return s
}
