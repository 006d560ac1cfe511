package group

// NoRack is the rack of a member that names none, and of a partition whose
// leader shares a rack with no member.
const NoRack = 0

// Racks says where members and partitions' leaders are. The zero value puts
// them all in NoRack.
type Racks struct {
	// Either both of these are nil or neither is.
	members    []int32 // by member
	partitions []int32 // by partition
}

// Known reports whether any member shares a rack with any partition's leader.
func (r Racks) Known() bool { return r.partitions != nil }

// OfMember returns a member's rack.
func (r Racks) OfMember(member int) int32 {
	if !r.Known() {
		return NoRack
	}
	return r.members[member]
}

// OfPartition returns the rack of a partition's leader.
func (r Racks) OfPartition(partition int32) int32 {
	if !r.Known() {
		return NoRack
	}
	return r.partitions[partition]
}

// SetRacks records the rack of each member, in order, and of each partition's
// leader, by topic. An empty or missing name is unknown. Add the members first.
func (g *Group) SetRacks(members []string, leaders map[string][]string) {
	if len(leaders) == 0 {
		return
	}
	racks := Racks{members: make([]int32, len(g.Members)), partitions: make([]int32, g.Partitions())}
	numbers := map[string]int32{"": NoRack}
	for m := range min(len(members), len(g.Members)) {
		if _, ok := numbers[members[m]]; !ok {
			numbers[members[m]] = int32(len(numbers))
		}
		racks.members[m] = numbers[members[m]]
	}
	shared := false
	for _, topic := range g.Topics {
		partitions := racks.partitions[topic.First:topic.End]
		names := leaders[topic.Name]
		for p := range min(len(partitions), len(names)) {
			partitions[p] = numbers[names[p]]
			if partitions[p] != NoRack {
				shared = true
			}
		}
	}
	if shared {
		g.Racks = racks
	}
}
