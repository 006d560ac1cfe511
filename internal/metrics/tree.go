package metrics

import "go.opentelemetry.io/otel/attribute"

// maxStatuses is at least the number of values of KeyStatus.
const maxStatuses = 8

// A tree arranges an instrument's points by cluster, group, client and so on, in order
// to fold them. The points are its leaves.
//
// A leaf or a branch is kept, or else it is folded whole into the nearest kept branch
// above it. So if a group has any series at all, they add up to its true total, and the
// same holds for a client, and for a topic within either. The one exception is
// a troubled status, which is kept even if the rest of its group has to be folded.
type tree struct {
	*instrument
	leaves   []point
	parents  []*branch // of each leaf; nil for one that cannot be folded
	kept     []bool    // of each leaf
	branches []*branch // each comes after its parent
	bySeries map[attribute.Distinct]*branch
	byStatus bool // whether the leaves divide each group's total by status

	room       int // how many more points can be exported
	keptLeaves int
	// incumbents are those that the last collection kept, and successors those that this one has.
	incumbents, successors peaks
}

// A branch is all the points of one cluster, group, client, broker or topic.
type branch struct {
	series *Series // stands for its children that are not kept
	parent *branch // nil for a root, which is always kept
	level  level
	kept   bool
	// folded counts its children that are not kept, other than optional ones. The branch
	// has a point of its own unless that is 0.
	folded  int
	trouble Trouble  // the worst of its leaves'
	whole   subtotal // of all its leaves
	rest    subtotal // of those that are folded into it
}

// A subtotal is the sum of an up-down counter's values, or the worst of a gauge's.
type subtotal struct {
	value float64
	isSet bool
}

func (s *subtotal) add(in *instrument, value float64) {
	if s.isSet {
		value = in.combine(s.value, value)
	}
	*s = subtotal{value, true}
}

// fold returns at most maxPoints points, how many of those given are not among them, and
// the incumbents for the next collection.
func (in *instrument) fold(points []point) (_ []point, folded int, kept *peaks) {
	t := newTree(in, points)
	t.choose()
	return t.points(), len(points) - t.keptLeaves, new(t.successors)
}

func newTree(in *instrument, leaves []point) *tree {
	t := &tree{
		instrument: in,
		leaves:     leaves,
		parents:    make([]*branch, len(leaves)),
		kept:       make([]bool, len(leaves)),
		byStatus:   leaves[0].series.fold().level == statusLevel,
		room:       maxPoints,
	}
	if last := in.incumbents.Load(); last != nil {
		t.incumbents = *last
	}
	t.successors = make(peaks, len(t.incumbents))
	t.bySeries = make(map[attribute.Distinct]*branch, len(t.incumbents))
	for i := range leaves {
		t.addLeaf(i)
	}
	for i := len(t.branches) - 1; i >= 0; i-- {
		if b := t.branches[i]; b.parent != nil {
			b.parent.include(in, b.whole.value, b.trouble)
		}
	}
	return t
}

func (t *tree) addLeaf(i int) {
	leaf := &t.leaves[i]
	coarser := leaf.series.fold().series
	if coarser == nil {
		t.kept[i] = true
		t.keptLeaves++
		t.room--
		return
	}
	// Most leaves follow a sibling, which spares them the map.
	parent := t.parents[max(i-1, 0)]
	if parent == nil || parent.series != coarser {
		parent = t.branchOf(coarser)
	}
	t.parents[i] = parent
	parent.include(t.instrument, leaf.value, leaf.trouble)
	if !t.isOptional(i) {
		parent.folded++
	}
}

func (t *tree) branchOf(s *Series) *branch {
	if b := t.bySeries[s.identity()]; b != nil {
		return b
	}
	coarser := s.fold()
	b := &branch{series: s, level: coarser.level}
	if coarser.series == nil {
		b.kept = true
		t.room -= t.size(b)
	} else {
		b.parent = t.branchOf(coarser.series)
		b.parent.folded++
	}
	t.bySeries[s.identity()] = b
	t.branches = append(t.branches, b)
	return b
}

func (b *branch) include(in *instrument, value float64, trouble Trouble) {
	b.whole.add(in, value)
	b.trouble = Trouble{Own: max(b.trouble.Own, trouble.Own), Group: max(b.trouble.Group, trouble.Group)}
}

// isOptional reports whether a leaf counts a status that no partition has. If that is not
// kept it needs no point to stand for it, since the group has another status.
func (t *tree) isOptional(leaf int) bool { return t.byStatus && t.leaves[leaf].value == 0 }

// size returns how many points a branch needs for its folded children. Groups that are
// folded together stay divided by status, so that the total of each status is right.
func (t *tree) size(b *branch) int {
	if t.byStatus && b.level > groupLevel {
		return maxStatuses
	}
	return 1
}

// takeRoom finds room for one more kept child of a kept branch, if there is any. The last
// child takes over the room of the branch's own point.
func (t *tree) takeRoom(parent *branch, size int) bool {
	if parent.folded == 1 {
		size -= t.size(parent)
	}
	if size > max(t.room, 0) {
		return false
	}
	t.room -= size
	parent.folded--
	return true
}

// points returns the kept leaves, and a point for what is folded into each branch.
func (t *tree) points() []point {
	// A name that really is text.Other makes a leaf's series the same as a branch's.
	out := t.newPointSet(maxPoints - t.room)
	statuses := statusSeries{}
	for i, leaf := range t.leaves {
		if t.kept[i] {
			out.add(leaf.series, leaf.value)
			continue
		}
		into := t.parents[i]
		for !into.kept {
			into = into.parent
		}
		switch {
		case t.byStatus && into.level > groupLevel:
			out.add(statuses.of(into, leaf.series), leaf.value)
		case !t.isOptional(i):
			into.rest.add(t.instrument, leaf.value)
		}
	}
	for _, b := range t.branches {
		if b.rest.isSet {
			out.add(b.series, b.rest.value)
		}
	}
	return out.points
}

// statusSeries has the series of the groups that are folded into a branch, by status.
type statusSeries map[branchStatus]*Series

type branchStatus struct {
	branch *branch
	status string
}

func (known statusSeries) of(b *branch, leaf *Series) *Series {
	key := branchStatus{b, leaf.fold().value}
	if known[key] == nil {
		known[key] = b.series.With(KeyStatus.String(key.status))
	}
	return known[key]
}
