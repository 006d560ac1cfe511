package level

import (
	"encoding/json"
	"slices"

	"example.com/kmon/internal/side"
)

const joinReportVersion = 1

// A joinReport is what a member with a running Balancer tells the leader when it
// joins. It travels as the user data of the join metadata, which Fair and older
// Balancers ignore. The zero value stands for a member that sent no report.
//
// Members of different versions read each other's reports, so the JSON must not change.
type joinReport struct {
	Version int `json:"kmon_level"`
	// Uncommitted is true if the member has given up a partition without
	// committing all the records that it had polled from it.
	Uncommitted bool `json:"uncommitted,omitempty"`
	pauses
}

// wasSent reports whether the member sent a report that this version understands.
func (r joinReport) wasSent() bool { return r.Version == joinReportVersion }

func (r joinReport) encode() []byte {
	data, _ := json.Marshal(r) // Every field has a JSON form, so this cannot fail.
	return data
}

// decodeJoinReport returns the zero report for user data that it does not understand.
func decodeJoinReport(data []byte) joinReport {
	if len(data) == 0 {
		return joinReport{}
	}
	var report joinReport
	err := json.Unmarshal(data, &report)
	if err != nil || !report.wasSent() {
		return joinReport{}
	}
	report.sort()
	return report
}

// pauses are the topics and partitions that a member has paused, whether it owns
// them or not. The lists are sorted. That allows a binary search, and gives equal
// reports equal bytes.
type pauses struct {
	Topics     []string           `json:"paused_topics,omitempty"`
	Partitions map[string][]int32 `json:"paused_partitions,omitempty"`
}

func (p pauses) anyPaused() bool { return len(p.Topics) > 0 || len(p.Partitions) > 0 }

// contains reports whether a partition is paused, by itself or with its whole topic.
func (p pauses) contains(partition side.Partition) bool {
	_, topicPaused := slices.BinarySearch(p.Topics, partition.Topic)
	_, partitionPaused := slices.BinarySearch(p.Partitions[partition.Topic], partition.Index)
	return topicPaused || partitionPaused
}

func (p pauses) sort() {
	slices.Sort(p.Topics)
	for _, indexes := range p.Partitions {
		slices.Sort(indexes)
	}
}
