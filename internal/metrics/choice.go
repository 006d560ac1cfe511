package metrics

// choose decides which of the tree's branches and leaves are kept. The totals of
// clusters, groups and clients come before any detail other than a troubled status.
func (t *tree) choose() {
	t.keepOwners(clusterLevel)
	if t.byStatus {
		t.keepTroubledStatuses()
	}
	t.keepOwners(groupLevel)
	t.keepOwners(clientLevel)

	// The leaves in trouble come before the totals of healthy topics, but leave them half
	// of the room, or one large stopped group would take it all.
	leaves := t.worstLeaves(t.isDetail)
	forTopics := t.room / 2
	for len(leaves) > 0 && leaves[0].trouble > 0 && t.room > forTopics {
		t.keepLeaf(leaves[0].index)
		leaves = leaves[1:]
	}
	for _, l := range [...]level{brokerLevel, topicLevel} {
		for _, c := range t.worstBranches(l) {
			t.keepBranch(t.branches[c.index])
		}
	}
	for _, c := range leaves {
		// A group in trouble may use all the room, and so may any group's statuses.
		isTroubledOwner := c.trouble > 0 && t.leaves[c.index].series.fold().level >= clientLevel
		if t.keptLeaves < MaxSeries || isTroubledOwner || t.byStatus {
			t.keepLeaf(c.index)
		}
	}

	t.keepLastChildren()
	if t.byStatus {
		t.keepOptionalLeaves()
	}
}

// keepOwners keeps the totals of a level. Past MaxSeries it keeps only those in trouble,
// which leaves the rest of the room for their detail.
func (t *tree) keepOwners(l level) {
	kept := 0
	for _, b := range t.branches {
		if b.level == l && b.kept {
			kept++
		}
	}
	for _, c := range t.worstBranches(l) {
		if kept >= MaxSeries && c.trouble == 0 {
			return
		}
		if t.keepBranch(t.branches[c.index]) {
			kept++
		}
	}
}

// keepTroubledStatuses keeps each group's worst status, and then its other troubled ones.
// Alerts select these series, so they do not wait for room for the rest of their group.
func (t *tree) keepTroubledStatuses() {
	for _, eligible := range [...]func(int) bool{t.isWorstStatus, t.isTroubledStatus} {
		for _, c := range t.worstLeaves(eligible) {
			t.keepStatus(c.index)
		}
	}
}

func (t *tree) isTroubledStatus(leaf int) bool {
	group := t.parents[leaf]
	inKeptCluster := group.level == groupLevel && group.parent.kept
	return inKeptCluster && t.leaves[leaf].trouble.Own > 0 && !t.isOptional(leaf)
}

func (t *tree) isWorstStatus(leaf int) bool {
	return t.isTroubledStatus(leaf) && t.leaves[leaf].trouble.Own == t.parents[leaf].trouble.Own
}

// keepStatus keeps a leaf of a group that is not kept, and the group too if that was its last.
func (t *tree) keepStatus(leaf int) {
	if t.room <= 0 {
		return
	}
	t.room--
	t.markKept(leaf)
	group := t.parents[leaf]
	group.folded--
	if group.folded == 0 {
		t.takeRoom(group.parent, 0)
		group.kept = true
		t.noteKept(group.series, group.whole.value)
	}
}

// worstBranches returns as many as could be kept next, of the branches of a level.
func (t *tree) worstBranches(l level) []candidate {
	worst := shortlist{length: maxPoints}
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

// worstLeaves returns as many as could be kept, of the eligible leaves.
func (t *tree) worstLeaves(eligible func(leaf int) bool) []candidate {
	worst := shortlist{length: maxPoints}
	for i := range t.leaves {
		leaf := &t.leaves[i]
		if !t.kept[i] && eligible(i) {
			worst.offer(t.candidate(i, leaf.series, leaf.value, leaf.trouble.Own))
		}
	}
	return worst.sorted()
}

func (t *tree) isDetail(leaf int) bool { return !t.isOptional(leaf) && t.parents[leaf].hasKeptOwner() }

func (t *tree) isSpare(leaf int) bool { return t.isOptional(leaf) && t.parents[leaf].hasKeptOwner() }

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
	for _, c := range t.worstLeaves(t.isSpare) {
		if t.hasRoomToSpare() {
			t.room--
			t.markKept(c.index)
		}
	}
}

func (t *tree) hasRoomToSpare() bool { return t.room > 0 && t.keptLeaves < MaxSeries }
