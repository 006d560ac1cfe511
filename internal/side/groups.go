package side

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The kinds of group whose members and commits can be read.
const (
	Classic  = "classic"
	Consumer = "consumer" // KIP-848
	Streams  = "streams"  // KIP-1071
	Share    = "share"    // KIP-932
)

// kinds has them in the order in which a group is looked for. Consumer comes before
// Classic, because DescribeGroups may call a KIP-848 group empty.
var kinds = []string{Consumer, Classic, Streams, Share}

// A Group is what a coordinator says about a group.
type Group struct {
	Name string
	// Kind is Classic, Consumer, Streams, Share or, for any other group, its type or
	// protocol, such as "connect". It is empty until it is known.
	Kind  string
	State string // as Kafka names it, such as "Stable"
	// Balancer is the protocol that a classic group has chosen, or a KIP-848 group's assignor.
	Balancer string
	// Unlisted is set by the caller if the coordinator has listed its groups without this one.
	Unlisted bool
	Members  []Member
	// Commits has the partitions that have a committed offset, or an error in its place.
	// For a share group, the offset is the share partition's start offset. Kafka has none
	// until the first acknowledgement, and stores the one from before the latest, so it stays
	// behind the log's end even when every record is done. Only ShareLag tells what is left.
	Commits map[Partition]Offset
	// ShareLag has the number of records that a share group has yet to finish, in the
	// partitions for which the broker gives it.
	ShareLag map[Partition]int64
	// MembersCause says why Members is unknown although Commits could be read. Members is
	// then empty, and State may be as the group was listed, or empty.
	MembersCause string
	// Cause says why the group could not be read. If it is set, the fields above may be
	// incomplete.
	Cause string
}

// A Member is one member of a [Group].
type Member struct {
	ID         string
	InstanceID string // empty unless the member is static
	ClientID   string
	Host       string
	Partitions []Partition // those assigned to it; in a share group, others may have them too
	// Topics are those that it subscribes to by name. SubscriptionKnown is false if it may
	// subscribe to others too, by a pattern or because the broker did not tell.
	Topics            []string
	SubscriptionKnown bool
	// Pattern is the regular expression that the broker matches topics with for this
	// member, if there is one. A pattern that the client matches shows only in Topics.
	Pattern string
}

// Consumes reports whether the group is, or may be, one whose members read topics.
func (g *Group) Consumes() bool { return g.Kind == "" || slices.Contains(kinds, g.Kind) }

// Rebalancing reports whether the members' assignments are changing. The coordinator may
// then leave them out of its answer. A streams group that is NotReady is not rebalancing:
// it lacks a topic, and gets no assignment until someone creates that.
func (g *Group) Rebalancing() bool {
	switch g.State {
	case "PreparingRebalance", "CompletingRebalance", "AwaitingSync", "Assigning", "Reconciling":
		return len(g.Members) > 0 || g.MembersCause != ""
	default:
		return false
	}
}

// ListGroups returns the groups that a broker coordinates, without members or commits. A
// broker that is still loading some of its groups returns the others with an error.
func ListGroups(ctx context.Context, broker kmsg.Requestor) ([]*Group, error) {
	resp, err := kmsg.NewPtrListGroupsRequest().RequestWith(ctx, broker)
	if err != nil {
		return nil, err
	}
	groups := make([]*Group, len(resp.Groups))
	for i, g := range resp.Groups {
		groups[i] = &Group{Name: g.Group, State: g.GroupState, Kind: kindOf(strings.ToLower(g.GroupType), g.ProtocolType)}
	}
	return groups, kerr.ErrorForCode(resp.ErrorCode)
}

// kindOf returns a Group's Kind. Older brokers give no group type. A group that only
// commits offsets has no protocol, and counts as one of consumers.
func kindOf(groupType, protocol string) string {
	mayBeClassic := groupType == "" || groupType == Classic
	otherProtocol := protocol != "" && protocol != "consumer"
	if mayBeClassic && otherProtocol {
		return protocol
	}
	return groupType
}

// ReadGroups fills in the members and commits of groups that one broker coordinates, or
// else their Cause. Since Kafka 3.0 the number of requests depends on the groups' kinds, and
// not on how many they are. Groups that do not consume, and those that already have a
// Cause, are left as they are.
func ReadGroups(ctx context.Context, coordinator kmsg.Requestor, groups []*Group) {
	searches := startSearches(groups)
	searches.describe(ctx, coordinator)
	selectGroups(groups, (*Group).commitsOffsets).fetchCommits(ctx, coordinator)
	selectGroups(groups, (*Group).shares).fetchShareOffsets(ctx, coordinator)
	for _, s := range searches {
		s.conclude()
	}
}

func (g *Group) commitsOffsets() bool { return g.Consumes() && !g.shares() }
func (g *Group) shares() bool         { return g.Kind == Share }

// pendingGroups holds, by name, the groups for which a request still needs an answer.
type pendingGroups map[string]*Group

// selectGroups returns the wanted groups that have not failed.
func selectGroups(groups []*Group, wanted func(*Group) bool) pendingGroups {
	pending := pendingGroups{}
	for _, g := range groups {
		if g.Cause == "" && wanted(g) {
			pending[g.Name] = g
		}
	}
	return pending
}

func (pending pendingGroups) names() []string {
	var names []string
	for name := range pending {
		names = append(names, name)
	}
	return names
}

// answered removes a group for which the response has an entry, and returns it to be
// filled in. It returns nil if the group was not asked about, or if the entry is an
// error, which becomes the group's Cause.
func (pending pendingGroups) answered(name string, errorCode int16) *Group {
	g := pending[name]
	delete(pending, name)
	if g != nil && errorCode != 0 {
		g.Cause = causeOfCode(errorCode)
		return nil
	}
	return g
}

// failRest gives each group that has had no answer the cause of err, which may be nil.
func (pending pendingGroups) failRest(err error) {
	for _, g := range pending {
		g.Cause = causeOfRequest(err)
	}
}
