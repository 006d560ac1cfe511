package side

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// batchedFindCoordinator is the first version of FindCoordinator that takes several
// groups. It came with Kafka 3.0.
const batchedFindCoordinator = 4

// A Coordinator is the broker that coordinates a group.
type Coordinator struct {
	Broker int32
	Cause  string // why the broker is unknown; empty if it is known
}

// FindCoordinators returns a Coordinator for each group that the broker answers for. It
// sends one request, or one for each group before Kafka 3.0.
func FindCoordinators(ctx context.Context, via kmsg.Requestor, groups []string) (map[string]Coordinator, error) {
	found := map[string]Coordinator{}
	for i, name := range groups {
		// The version is not known until the response comes, so both forms are filled in.
		req := kmsg.NewPtrFindCoordinatorRequest()
		req.CoordinatorKey = name
		req.CoordinatorKeys = groups[i:]
		resp, err := req.RequestWith(ctx, via)
		if err != nil {
			return nil, err
		}
		if resp.Version >= batchedFindCoordinator {
			for _, c := range resp.Coordinators {
				found[c.Key] = Coordinator{Broker: c.NodeID, Cause: causeOfCode(c.ErrorCode)}
			}
			break
		}
		found[name] = Coordinator{Broker: resp.NodeID, Cause: causeOfCode(resp.ErrorCode)}
	}
	return found, nil
}
