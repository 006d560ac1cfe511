package cluster

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/metrics"
)

// These versions came with Kafka 3.7. Either one proves that release, since a proxy may
// hold the other back.
const (
	produceOfKafka37 = 10
	fetchOfKafka37   = 16
)

// A release is what the View needs to know about the Kafka that one broker runs.
type release struct {
	// capsMinISR is true from Kafka 3.7. Such a leader never needs more in-sync replicas than
	// the partition has, counting those that a reassignment is adding. An older one takes
	// min.insync.replicas as it is, even if it can never be met.
	capsMinISR bool
}

// requestRelease goes by the versions that the broker offers. The version at which another
// request was sent would not do, because the user's MaxVersions can lower that.
func requestRelease(ctx context.Context, broker kmsg.Requestor) (*release, error) {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName = "kmon"
	req.ClientSoftwareVersion = metrics.Version
	resp, err := req.RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	if resp.ErrorCode != 0 {
		return nil, kerr.ErrorForCode(resp.ErrorCode)
	}
	return &release{capsMinISR: slices.ContainsFunc(resp.ApiKeys, provesKafka37)}, nil
}

func provesKafka37(offered kmsg.ApiVersionsResponseApiKey) bool {
	switch kmsg.Key(offered.ApiKey) {
	case kmsg.Produce:
		return offered.MaxVersion >= produceOfKafka37
	case kmsg.Fetch:
		return offered.MaxVersion >= fetchOfKafka37
	default:
		return false
	}
}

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
