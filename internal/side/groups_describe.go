package side

import (
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A description is what one kind's describe request says about a group.
type description struct {
	state     string
	balancer  string
	members   []Member
	otherKind string // the protocol of a classic group that does not consume
	// membersCause says why members may be incomplete, although the group was found.
	membersCause string
	// cause says why the group was not described. The other fields are then empty.
	cause string
}

// describeAs describes groups with the request for one kind. The result has, by name, those
// that the broker answered for.
func describeAs(ctx context.Context, coordinator kmsg.Requestor, kind string, names []string) (map[string]description, error) {
	switch kind {
	case Consumer:
		return describeConsumerGroups(ctx, coordinator, names)
	case Streams:
		return describeStreamsGroups(ctx, coordinator, names)
	case Share:
		return describeShareGroups(ctx, coordinator, names)
	default:
		return describeClassicGroups(ctx, coordinator, names)
	}
}

// causeOfRequest is [Cause] for a request that the broker, or the client's MaxVersions, may
// not have. franz-go then sends nothing and returns an error that it does not export.
func causeOfRequest(err error) string {
	if err == nil {
		return Cause(nil)
	}
	for _, text := range []string{"broker is too old", "request key is unknown"} {
		if strings.Contains(err.Error(), text) {
			return notOffered
		}
	}
	return Cause(err)
}

func (m *Member) assign(topic string, partitions []int32) {
	for _, index := range partitions {
		m.Partitions = append(m.Partitions, Partition{Topic: topic, Index: index})
	}
}

// orEmpty reads one of the protocol's nullable strings.
func orEmpty(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
