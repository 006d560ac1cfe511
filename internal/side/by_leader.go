package side

import "example.com/kmon/internal/task"

// ByLeader holds partitions by the ID of the broker that leads them. Kafka
// answers ListOffsets and Fetch requests only at a partition's leader.
type ByLeader map[int32][]Partition

// A Leaderless is a partition for which there is no leader to ask.
type Leaderless struct {
	Partition Partition
	Cause     string // never empty
}

// ByLeader groups the partitions by their leaders, and returns those that have
// none separately. Both results keep the order of partitions.
func (l Layout) ByLeader(partitions []Partition) (ByLeader, []Leaderless) {
	led := ByLeader{}
	var leaderless []Leaderless
	for _, p := range partitions {
		leader, cause := l.Leader(p)
		if cause != "" {
			leaderless = append(leaderless, Leaderless{Partition: p, Cause: cause})
			continue
		}
		led.Add(leader, p)
	}
	return led, leaderless
}

// Add records that a broker leads a partition.
func (b ByLeader) Add(leader int32, p Partition) {
	b[leader] = append(b[leader], p)
}

// Ask calls ask for all leaders at once, so that a slow broker delays only its
// own partitions, and returns when every call has ended. Each call may modify
// its slice. A panic ends only that call, and is reported as [task.Recover]
// does, with doing.
func (b ByLeader) Ask(doing string, ask func(leader int32, led []Partition)) {
	asking := task.Group{Doing: doing}
	for leader, led := range b {
		asking.Go(func() { ask(leader, led) })
	}
	asking.Wait()
}
