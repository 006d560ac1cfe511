package side

import (
	"maps"
	"slices"
)

// A Partition names one partition.
type Partition struct {
	Topic string
	Index int32
}

// Topics returns the partitions' topics, sorted and each once.
func Topics(partitions []Partition) []string {
	topics := map[string]bool{}
	for _, p := range partitions {
		topics[p.Topic] = true
	}
	return slices.Sorted(maps.Keys(topics))
}

// unanswered returns a result in which every partition has the value missing, for the
// broker's answers to replace. Callers can then rely on finding each partition in it.
func unanswered[T any](partitions []Partition, missing T) map[Partition]T {
	all := make(map[Partition]T, len(partitions))
	for _, p := range partitions {
		all[p] = missing
	}
	return all
}
