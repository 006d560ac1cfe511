package side

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// lastVersionByName is the last version of both Fetch and Produce that names topics. Later
// ones have only topic IDs.
const lastVersionByName = 12

// ByNameWithoutIDs limits a Fetch or Produce request to the versions that name topics if
// one of its topics has no ID, as franz-go does with its own. A broker that offers later
// versions may still give no IDs: its inter.broker.protocol.version is below 2.8, or a proxy
// or the user's MaxVersions keeps Metadata below version 10.
func ByNameWithoutIDs(req kmsg.Request) kmsg.Request {
	if lacksTopicID(req) {
		return namedRequest{req}
	}
	return req
}

func lacksTopicID(req kmsg.Request) bool {
	var noID [16]byte
	switch req := req.(type) {
	case *kmsg.FetchRequest:
		return slices.ContainsFunc(req.Topics, func(t kmsg.FetchRequestTopic) bool { return t.TopicID == noID })
	case *kmsg.ProduceRequest:
		return slices.ContainsFunc(req.Topics, func(t kmsg.ProduceRequestTopic) bool { return t.TopicID == noID })
	default:
		return false
	}
}

type namedRequest struct{ kmsg.Request }

func (namedRequest) MaxVersion() int16 { return lastVersionByName }
