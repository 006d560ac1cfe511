package side

import (
	"context"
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

// A Group is what a coordinator says about a group.
type Group struct {
	Name string
	// Kind is Classic, Consumer or, for any other group, its type or protocol, such as
	// "share" or "connect". It is empty until it is known.
	Kind    string
	State   string // as Kafka names it, such as "Stable"
	Members []Member
	// Commits has the partitions that have a committed offset, or an error in its place.
	// For a share group, the offset is the share partition's start offset.
	Commits map[Partition]Offset
	// ShareLag has the number of records that a share group has yet to finish, in the
	// partitions for which the broker gives it.
	ShareLag map[Partition]int64
	// MembersCause says why Members is unknown although Commits could be read. State is
	// then as the group was listed, and may be empty.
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
	Partitions []Partition // those assigned to it
	// Topics are those that it subscribes to by name. SubscriptionKnown is false if it may
	// subscribe to others too, by a pattern or because the broker did not tell.
	Topics            []string
	SubscriptionKnown bool
}

// Consumes reports whether the group is, or may be, one of consumers that commit offsets.
func (g *Group) Consumes() bool { return g.Kind == "" || g.Kind == Classic || g.Kind == Consumer }

// Rebalancing reports whether the members' assignments are changing. The coordinator may
// then leave them out of its answer.
func (g *Group) Rebalancing() bool { return g.State != "Stable" && len(g.Members) > 0 }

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
// else their Cause. Since Kafka 3.0 that takes at most four requests. Groups that are not
// of consumers, and those that already have a Cause, are left as they are.
func ReadGroups(ctx context.Context, coordinator kmsg.Requestor, groups []*Group) {
	// DescribeGroups calls a KIP-848 group dead or empty, so a group of unknown kind is
	// first tried with ConsumerGroupDescribe.
	selectGroups(groups, (*Group).mayBeConsumer).describeConsumer(ctx, coordinator)
	selectGroups(groups, (*Group).mayBeClassic).describeClassic(ctx, coordinator)
	selectGroups(groups, (*Group).Consumes).fetchCommits(ctx, coordinator)
}

func (g *Group) mayBeConsumer() bool { return g.Kind == Consumer || g.Kind == "" }
func (g *Group) mayBeClassic() bool  { return g.Kind == Classic || g.Kind == "" }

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

// failRest gives each group that has had no answer the [Cause] of err, which may be nil.
func (pending pendingGroups) failRest(err error) {
	for _, g := range pending {
		g.Cause = Cause(err)
	}
}
