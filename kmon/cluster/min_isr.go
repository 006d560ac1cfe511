package cluster

// A minISRState says whether a partition's leader accepts acks=all writes and, if not, why.
type minISRState int

const (
	minISRUnknown minISRState = iota
	minISRMet
	// replicasOutOfSync means that replicas which the partition already had must catch up.
	replicasOutOfSync
	// replicasBeingAdded means that only replicas which a reassignment is adding are behind.
	replicasBeingAdded
	// tooFewReplicas means that it would refuse them even with every replica in sync.
	tooFewReplicas
)

// A replicaSet counts the replicas of one partition.
type replicaSet struct {
	all    int // includes those that a reassignment is adding or removing
	inSync int
	// missing counts those that are neither in sync nor being added.
	missing int
}

// minISRState decides as the leader does. Either argument is nil if it is unknown, which
// makes the result unknown only where it would change it.
func (r replicaSet) minISRState(minISR *int, leader *release) minISRState {
	caps := leader != nil && leader.capsMinISR
	whole := r.inSync == r.all
	switch {
	case whole && caps:
		return minISRMet
	case minISR == nil:
		return minISRUnknown
	case r.inSync >= *minISR:
		return minISRMet
	case leader != nil && !caps && r.all < *minISR:
		return tooFewReplicas
	case whole:
		return minISRUnknown
	case r.missing == 0:
		return replicasBeingAdded
	default:
		return replicasOutOfSync
	}
}
