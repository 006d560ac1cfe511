package metrics

// choose decides which of the tree's branches and leaves are kept. The totals of
// clusters, groups and clients come before any detail.
func (t *tree) choose() {
	for _, l := range [...]level{clusterLevel, groupLevel, clientLevel} {
		for _, c := range t.worstBranches(l, MaxSeries) {
			t.keepBranch(t.branches[c.index])
		}
	}

	// The leaves in trouble come before the totals of healthy topics, but leave them half
	// of the room, or one large stopped group would take it all.
	leaves := t.worstLeaves(false)
	forTopics := t.room / 2
	for len(leaves) > 0 && leaves[0].trouble > 0 && t.room > forTopics {
		t.keepLeaf(leaves[0].index)
		leaves = leaves[1:]
	}
	for _, l := range [...]level{brokerLevel, topicLevel} {
		for _, c := range t.worstBranches(l, maxPoints) {
			t.keepBranch(t.branches[c.index])
		}
	}
	for _, c := range leaves {
		// A group's statuses are as important as its total, so they may use all the room.
		if t.keptLeaves < MaxSeries || t.byStatus {
			t.keepLeaf(c.index)
		}
	}

	t.keepLastChildren()
	if t.byStatus {
		t.keepOptionalLeaves()
	}
}

// worstBranches returns up to n of the branches of a level that could be kept next.
func (t *tree) worstBranches(l level, n int) []candidate {
	worst := shortlist{length: n}
	for i, b := range t.branches {
		if b.level != l || b.kept || !b.parent.kept {
			continue
		}
		trouble := b.trouble.Own
		if l >= clientLevel {
			trouble = max(trouble, b.trouble.Group)
		}
		worst.offer(t.candidate(i, b.series, b.whole.value, trouble))
	}
	return worst.sorted()
}

// worstLeaves returns as many as could be kept, of the optional leaves or of the others.
func (t *tree) worstLeaves(optional bool) []candidate {
	worst := shortlist{length: maxPoints}
	for i := range t.leaves {
		leaf := &t.leaves[i]
		if !t.kept[i] && t.isOptional(i) == optional && t.parents[i].hasKeptOwner() {
			worst.offer(t.candidate(i, leaf.series, leaf.value, leaf.trouble.Own))
		}
	}
	return worst.sorted()
}

// hasKeptOwner reports whether the branch's client, group and cluster are kept.
func (b *branch) hasKeptOwner() bool {
	for b.level < clientLevel {
		b = b.parent
	}
	return b.kept
}

// keepBranch keeps a branch and those above it, as far as there is room.
func (t *tree) keepBranch(b *branch) bool {
	if !b.kept && t.keepBranch(b.parent) && t.takeRoom(b.parent, t.size(b)) {
		b.kept = true
		t.noteKept(b.series, b.whole.value)
	}
	return b.kept
}

func (t *tree) keepLeaf(i int) {
	if t.keepBranch(t.parents[i]) && t.takeRoom(t.parents[i], 1) {
		t.markKept(i)
	}
}

func (t *tree) markKept(i int) {
	t.kept[i] = true
	t.keptLeaves++
	t.noteKept(t.leaves[i].series, t.leaves[i].value)
}

// keepLastChildren keeps whatever would be folded alone, since that would save nothing.
func (t *tree) keepLastChildren() {
	for _, b := range t.branches {
		if !b.kept && b.parent.hasOneFolded() {
			t.keepBranch(b)
		}
	}
	for i, parent := range t.parents {
		if !t.kept[i] && parent.hasOneFolded() && !t.isOptional(i) {
			t.keepLeaf(i)
		}
	}
}

func (b *branch) hasOneFolded() bool { return b.kept && b.folded == 1 }

func (t *tree) keepOptionalLeaves() {
	if !t.hasRoomToSpare() {
		return
	}
	for _, c := range t.worstLeaves(true) {
		if t.hasRoomToSpare() {
			t.room--
			t.markKept(c.index)
		}
	}
}

func (t *tree) hasRoomToSpare() bool { return t.room > 0 && t.keptLeaves < MaxSeries }
