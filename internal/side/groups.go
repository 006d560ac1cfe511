package side

import (
	"cmp"
	"context"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/wire"
)

// The kinds of group whose members and commits can be read.
const (
	Classic  = "classic"
	Consumer = "consumer" // KIP-848
)

// A Group is what its coordinator says of a group.
type Group struct {
	Name string
	// Kind is Classic, Consumer or, for any other, its type or protocol. It is
	// empty until it is known.
	Kind    string
	State   string
	Members []Member
	Commits map[Partition]Offset
	Cause   string // why it could not be read, if it could not
}

// A Member is one of a Group's.
type Member struct {
	ID, InstanceID, ClientID, Host string
	Partitions                     []Partition
}

// Consumes reports whether the group is, or may be, one of consumers that commit offsets.
func (g *Group) Consumes() bool { return g.Kind == "" || g.Kind == Classic || g.Kind == Consumer }

// Rebalancing reports whether the members' partitions are changing or withheld.
func (g *Group) Rebalancing() bool { return g.State != "Stable" && len(g.Members) > 0 }

// ListGroups returns the groups that a broker coordinates. A broker that is still
// loading some returns the others with an error.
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

// kindOf takes a group that only commits, and so has no protocol, for one of consumers.
func kindOf(groupType, protocol string) string {
	if (groupType == "" || groupType == Classic) && protocol != "" && protocol != "consumer" {
		return protocol
	}
	return groupType
}

// A Coordinator is a group's broker.
type Coordinator struct {
	Broker int32
	Cause  string // why it is unknown, if it is
}

// FindCoordinators returns a Coordinator for each group that the broker answers for.
func FindCoordinators(ctx context.Context, via kmsg.Requestor, groups []string) (map[string]Coordinator, error) {
	found := map[string]Coordinator{}
	for i, name := range groups {
		req := kmsg.NewPtrFindCoordinatorRequest()
		req.CoordinatorKey = name
		req.CoordinatorKeys = groups[i:]
		resp, err := req.RequestWith(ctx, via)
		if err != nil {
			return nil, err
		}
		if resp.Version < 4 { // one group at a time
			found[name] = Coordinator{resp.NodeID, causeOfCode(resp.ErrorCode)}
			continue
		}
		for _, c := range resp.Coordinators {
			found[c.Key] = Coordinator{c.NodeID, causeOfCode(c.ErrorCode)}
		}
		break
	}
	return found, nil
}

// ReadGroups fills in the members and commits of groups that the broker
// coordinates, or else their Cause, in at most four requests since Kafka 3.0.
// Groups of other kinds are left as they were listed.
func ReadGroups(ctx context.Context, coordinator kmsg.Requestor, groups []*Group) {
	pick := func(wanted func(*Group) bool) batch {
		b := batch{}
		for _, g := range groups {
			if g.Cause == "" && wanted(g) {
				b[g.Name] = g
			}
		}
		return b
	}
	// The classic describe calls a KIP-848 group dead or empty, so it comes second.
	pick(func(g *Group) bool { return g.Kind == Consumer || g.Kind == "" }).describeConsumers(ctx, coordinator)
	pick(func(g *Group) bool { return g.Kind == Classic || g.Kind == "" }).describeClassic(ctx, coordinator)
	pick((*Group).Consumes).fetchCommits(ctx, coordinator)
}

// A batch holds the groups, by name, that a request has yet to answer for.
type batch map[string]*Group

func (b batch) names() (names []string) {
	for name := range b {
		names = append(names, name)
	}
	return names
}

// take returns nil for a group that was not asked about, or that failed.
func (b batch) take(name string, code int16) *Group {
	g := b[name]
	delete(b, name)
	if g != nil && code != 0 {
		g.Cause = causeOfCode(code)
		return nil
	}
	return g
}

func (b batch) failRest(err error) {
	for _, g := range b {
		g.Cause = Cause(err)
	}
}

func (b batch) describeConsumers(ctx context.Context, coordinator kmsg.Requestor) {
	if len(b) == 0 {
		return
	}
	req := kmsg.NewPtrConsumerGroupDescribeRequest()
	req.Groups = b.names()
	resp, err := req.RequestWith(ctx, coordinator)
	if err != nil {
		for name, g := range b {
			if g.Kind == "" { // the broker may be too old to know the request
				delete(b, name)
			}
		}
		b.failRest(err)
		return
	}
	names, err := nameTopics(ctx, coordinator, resp.Groups)
	for _, d := range resp.Groups {
		if g := b[d.Group]; g != nil && (d.ErrorCode == kerr.GroupIDNotFound.Code || d.ErrorCode == kerr.UnsupportedVersion.Code) {
			b.take(d.Group, 0).Kind = Classic
			continue
		}
		g := b.take(d.Group, d.ErrorCode)
		if g == nil {
			continue
		}
		g.Kind = Consumer
		g.State = d.State
		for _, m := range d.Members {
			member := Member{ID: m.MemberID, InstanceID: orEmpty(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost}
			for _, t := range m.Assignment.TopicPartitions {
				if topic := cmp.Or(t.Topic, names[t.TopicID]); topic != "" {
					member.own(topic, t.Partitions)
				} else if err != nil {
					g.Cause = Cause(err)
				}
			}
			g.Members = append(g.Members, member)
		}
	}
	b.failRest(nil)
}

// nameTopics looks up the assigned topics that came with only an ID. Kafka names
// them, but kfake does not. A deleted topic has no name.
func nameTopics(ctx context.Context, via kmsg.Requestor, groups []kmsg.ConsumerGroupDescribeResponseGroup) (map[[16]byte]string, error) {
	names := map[[16]byte]string{}
	req := kmsg.NewPtrMetadataRequest()
	for _, g := range groups {
		for _, m := range g.Members {
			for _, t := range m.Assignment.TopicPartitions {
				if _, asked := names[t.TopicID]; !asked && t.Topic == "" {
					names[t.TopicID] = ""
					req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{TopicID: t.TopicID})
				}
			}
		}
	}
	if len(names) == 0 {
		return names, nil
	}
	resp, err := req.RequestWith(ctx, via)
	if err != nil {
		return nil, err
	}
	for _, t := range resp.Topics {
		names[t.TopicID] = orEmpty(t.Topic)
	}
	return names, nil
}

func (b batch) describeClassic(ctx context.Context, coordinator kmsg.Requestor) {
	if len(b) == 0 {
		return
	}
	req := kmsg.NewPtrDescribeGroupsRequest()
	req.Groups = b.names()
	resp, err := req.RequestWith(ctx, coordinator)
	if err != nil {
		b.failRest(err)
		return
	}
	for _, d := range resp.Groups {
		if d.ErrorCode == 0 && d.State == "Dead" { // how Kafka said it before 4.0
			d.ErrorCode = kerr.GroupIDNotFound.Code
		}
		g := b.take(d.Group, d.ErrorCode)
		if g == nil {
			continue
		}
		g.Kind = kindOf(Classic, d.ProtocolType)
		g.State = d.State
		if !g.Consumes() {
			continue
		}
		for _, m := range d.Members {
			member := Member{ID: m.MemberID, InstanceID: orEmpty(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost}
			var assigned kmsg.ConsumerMemberAssignment
			if len(m.MemberAssignment) > 0 && assigned.ReadFrom(m.MemberAssignment) != nil {
				g.Cause = string(wire.Malformed)
			}
			for _, t := range assigned.Topics {
				member.own(t.Topic, t.Partitions)
			}
			g.Members = append(g.Members, member)
		}
	}
	b.failRest(nil)
}

func (m *Member) own(topic string, partitions []int32) {
	for _, index := range partitions {
		m.Partitions = append(m.Partitions, Partition{topic, index})
	}
}

// namedOffsetFetch stops at the last version that names topics; later ones give only IDs.
type namedOffsetFetch struct{ *kmsg.OffsetFetchRequest }

func (namedOffsetFetch) MaxVersion() int16 { return 9 }

func (b batch) fetchCommits(ctx context.Context, coordinator kmsg.Requestor) {
	names := b.names()
	for i, name := range names {
		req := kmsg.NewPtrOffsetFetchRequest()
		req.Group = name
		for _, name := range names[i:] {
			asked := kmsg.NewOffsetFetchRequestGroup()
			asked.Group = name
			req.Groups = append(req.Groups, asked)
		}
		answer, err := coordinator.Request(ctx, namedOffsetFetch{req})
		resp, ok := answer.(*kmsg.OffsetFetchResponse)
		if err != nil || !ok {
			b.failRest(err)
			return
		}
		if resp.Version >= 8 {
			b.takeCommits(resp.Groups)
			break
		}
		if g := b.take(name, resp.ErrorCode); g != nil { // one group at a time
			for _, t := range resp.Topics {
				for _, p := range t.Partitions {
					g.commit(Partition{t.Topic, p.Partition}, p.Offset, p.ErrorCode)
				}
			}
		}
	}
	b.failRest(nil)
}

func (b batch) takeCommits(answers []kmsg.OffsetFetchResponseGroup) {
	for _, answer := range answers {
		if g := b.take(answer.Group, answer.ErrorCode); g != nil {
			for _, t := range answer.Topics {
				for _, p := range t.Partitions {
					g.commit(Partition{t.Topic, p.Partition}, p.Offset, p.ErrorCode)
				}
			}
		}
	}
}

func (g *Group) commit(p Partition, offset int64, code int16) {
	if g.Commits == nil {
		g.Commits = map[Partition]Offset{}
	}
	if offset >= 0 || code != 0 {
		g.Commits[p] = Offset{Offset: offset, Cause: causeOfCode(code)}
	}
}

func orEmpty(s *string) string { return *cmp.Or(s, new(string)) }
