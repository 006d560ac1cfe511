package topology

import (
	"iter"
	"slices"
)

// A Ref names a topic as a group's protocol does: by its name or by its ID, never
// both. An ID can be assigned before the client has learned its name.
type Ref struct {
	Name string
	ID   ID
}

// An Assignment is a set of partitions. Each list is sorted, without repeats,
// and not empty. A nil Assignment can be read as an empty one.
type Assignment map[Ref][]int32

// Add adds partitions, in any order. It keeps no reference to the list.
func (a Assignment) Add(ref Ref, partitions []int32) {
	merged := slices.Concat(a[ref], partitions)
	slices.Sort(merged)
	merged = slices.Compact(merged)
	if len(merged) > 0 {
		a[ref] = merged
	}
}

// Has reports whether the partition is listed under that reference.
func (a Assignment) Has(ref Ref, index int32) bool {
	_, found := slices.BinarySearch(a[ref], index)
	return found
}

// Includes reports whether the partition is listed under its topic's name or ID.
func (a Assignment) Includes(t *Topic, index int32) bool {
	return a.Has(Ref{Name: t.Key}, index) || a.Has(Ref{ID: t.ID}, index)
}

// IncludesAny reports whether any of the topic's partitions is listed.
func (a Assignment) IncludesAny(t *Topic) bool {
	return len(a[Ref{Name: t.Key}]) > 0 || len(a[Ref{ID: t.ID}]) > 0
}

// Count returns the number of partitions.
func (a Assignment) Count() int { return a.CountNotIn(nil) }

// CountNotIn returns how many of a's partitions b lacks.
func (a Assignment) CountNotIn(b Assignment) int {
	var count int
	for ref, partitions := range a {
		for _, index := range partitions {
			if !b.Has(ref, index) {
				count++
			}
		}
	}
	return count
}

// Find returns the topic that a reference names, or nil if it has not been seen.
func (top *Topology) Find(ref Ref) *Topic { return top.Lookup(ref.Name, ref.ID) }

// PartitionsOf yields an assignment's partitions, without those of unknown topics.
func (top *Topology) PartitionsOf(a Assignment) iter.Seq2[*Topic, int32] {
	return func(yield func(*Topic, int32) bool) {
		for ref, partitions := range a {
			t := top.Find(ref)
			if t == nil {
				continue
			}
			for _, index := range partitions {
				if !yield(t, index) {
					return
				}
			}
		}
	}
}
