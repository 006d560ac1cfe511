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
	// electsInZooKeeper is true if the controller is a broker that ZooKeeper has elected. It is
	// false during a migration, in which a KRaft controller may have taken over.
	electsInZooKeeper bool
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
	return &release{
		capsMinISR:        slices.ContainsFunc(resp.ApiKeys, provesKafka37),
		electsInZooKeeper: slices.ContainsFunc(resp.ApiKeys, provesZooKeeper) && !resp.ZkMigrationReady,
	}, nil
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

// provesZooKeeper looks for the request with which only a controller under ZooKeeper leads brokers.
func provesZooKeeper(offered kmsg.ApiVersionsResponseApiKey) bool {
	return kmsg.Key(offered.ApiKey) == kmsg.LeaderAndISR
}
