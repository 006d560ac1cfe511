package level

import (
	"encoding/json"
	"slices"

	"example.com/kmon/internal/side"
)

const reportVersion = 1

// A report is what a member whose Balancer runs tells the leader when it joins.
// It is the user data of the join metadata, which Fair and older Balancers ignore.
type report struct {
	Version int `json:"kmon_level"`
	// Uncommitted says that the member has given up a partition without committing
	// all that it had polled from it.
	Uncommitted bool `json:"uncommitted,omitempty"`
	pauses
}

// pauses are what a member does not fetch, whether it owns it or not. The lists
// are sorted, which also keeps the bytes of equal reports equal.
type pauses struct {
	Topics     []string           `json:"paused_topics,omitempty"`
	Partitions map[string][]int32 `json:"paused_partitions,omitempty"`
}

func (p pauses) pausesAny() bool { return len(p.Topics) > 0 || len(p.Partitions) > 0 }

func (p pauses) cover(name side.Partition) bool {
	_, topic := slices.BinarySearch(p.Topics, name.Topic)
	_, partition := slices.BinarySearch(p.Partitions[name.Topic], name.Index)
	return topic || partition
}

func (p pauses) sort() {
	slices.Sort(p.Topics)
	for _, partitions := range p.Partitions {
		slices.Sort(partitions)
	}
}

// given reports whether the member made a report at all.
func (r report) given() bool { return r.Version == reportVersion }

func (r report) encode() []byte {
	data, _ := json.Marshal(r) // it holds nothing that JSON cannot
	return data
}

// decodeReport takes user data that it does not understand for no report.
func decodeReport(data []byte) report {
	var r report
	if len(data) == 0 || json.Unmarshal(data, &r) != nil || !r.given() {
		return report{}
	}
	r.sort()
	return r
}
