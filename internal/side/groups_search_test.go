package side_test

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/side"
)

// A kindsBroker coordinates the group billing, and answers each kind's request as Kafka does.
type kindsBroker struct {
	kind      string                 // what the group is; empty if it does not exist
	becomes   string                 // what it is after the first request, if that differs
	codes     map[string]*kerr.Error // in place of the answer, by the request's kind
	broken    string                 // the kind whose request gets no answer
	committed bool
	asked     []string // the kinds of the describe requests so far
}

func (b *kindsBroker) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	kind, describes := map[kmsg.Key]string{
		kmsg.DescribeGroups: side.Classic, kmsg.ConsumerGroupDescribe: side.Consumer,
		kmsg.StreamsGroupDescribe: side.Streams, kmsg.ShareGroupDescribe: side.Share,
	}[kmsg.Key(req.Key())]
	if !describes {
		return answering(billingCommits(b.committed)...).Request(ctx, req)
	}
	b.asked = append(b.asked, kind)
	var code int16
	switch {
	case kind == b.broken:
		return nil, io.EOF
	case b.codes[kind] != nil:
		code = b.codes[kind].Code
	case kind != b.kind:
		code = kerr.GroupIDNotFound.Code
	}
	if b.becomes != "" {
		b.kind = b.becomes
	}
	return answering(
		classicAnswer(kmsg.DescribeGroupsResponseGroup{Group: "billing", State: "Empty", ErrorCode: code}),
		&kmsg.ConsumerGroupDescribeResponse{Groups: []kmsg.ConsumerGroupDescribeResponseGroup{{Group: "billing", State: "Empty", ErrorCode: code}}},
		&kmsg.StreamsGroupDescribeResponse{Groups: []kmsg.StreamsGroupDescribeResponseGroup{{Group: "billing", State: "Empty", ErrorCode: code}}},
		&kmsg.ShareGroupDescribeResponse{Groups: []kmsg.ShareGroupDescribeResponseGroup{{GroupID: "billing", GroupState: "Empty", ErrorCode: code}}},
	).Request(ctx, req)
}

// billingCommits answers for any kind of group, with offset 7 in orders(0) or with nothing.
func billingCommits(committed bool) []kmsg.Response {
	commits := kmsg.OffsetFetchResponseGroup{Group: "billing"}
	starts := kmsg.DescribeShareGroupOffsetsResponseGroup{GroupID: "billing"}
	if committed {
		commits.Topics = []kmsg.OffsetFetchResponseGroupTopic{{
			Topic: "orders", Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{{Offset: 7}},
		}}
		starts.Topics = []kmsg.DescribeShareGroupOffsetsResponseGroupTopic{{
			Topic: "orders", Partitions: []kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition{{StartOffset: 7}},
		}}
	}
	return []kmsg.Response{
		&kmsg.OffsetFetchResponse{Version: 8, Groups: []kmsg.OffsetFetchResponseGroup{commits}},
		&kmsg.DescribeShareGroupOffsetsResponse{Groups: []kmsg.DescribeShareGroupOffsetsResponseGroup{starts}},
	}
}

// readBilling reads the group billing, which was listed as Stable unless kind is empty.
func readBilling(t *testing.T, broker kmsg.Requestor, kind string) *side.Group {
	g := &side.Group{Name: "billing", Kind: kind}
	if kind != "" {
		g.State = "Stable"
	}
	side.ReadGroups(t.Context(), broker, []*side.Group{g})
	return g
}

var (
	allKinds   = []string{side.Classic, side.Consumer, side.Streams, side.Share}
	committed7 = map[side.Partition]side.Offset{orders(0): {Offset: 7}}
)

func TestAGroupIsFoundWhateverItWasListedAs(t *testing.T) {
	for _, listed := range append([]string{""}, allKinds...) {
		for _, kind := range allKinds {
			broker := &kindsBroker{kind: kind, committed: true}
			want := &side.Group{Name: "billing", Kind: kind, State: "Empty", Commits: committed7}
			assert.Equal(t, want, readBilling(t, broker, listed), "listed as %q", listed)
			if listed == kind {
				assert.Equal(t, []string{kind}, broker.asked)
			}
		}
		broker := &kindsBroker{}
		assert.Equal(t, "GROUP_ID_NOT_FOUND", readBilling(t, broker, listed).Cause)
		assert.Subset(t, broker.asked, allKinds)
	}
}

func TestAGroupIsFoundIfItIsConvertedDuringTheSearch(t *testing.T) {
	g := readBilling(t, &kindsBroker{kind: side.Classic, becomes: side.Consumer}, "")
	assert.Equal(t, &side.Group{Name: "billing", Kind: side.Consumer, State: "Empty"}, g)
}

func TestSearchesThatFail(t *testing.T) {
	type codes = map[string]*kerr.Error
	const denied = "TOPIC_AUTHORIZATION_FAILED"
	oldBroker := codes{side.Consumer: kerr.UnsupportedVersion, side.Streams: kerr.UnsupportedVersion, side.Share: kerr.UnsupportedVersion}
	for name, c := range map[string]struct {
		listed string
		broker kindsBroker
		want   side.Group
	}{
		"a denied topic": {
			side.Consumer, kindsBroker{codes: codes{side.Consumer: kerr.TopicAuthorizationFailed}, committed: true},
			side.Group{Kind: side.Consumer, State: "Stable", MembersCause: denied, Commits: committed7},
		},
		"a denied topic tells the kind": {
			"", kindsBroker{codes: codes{side.Share: kerr.TopicAuthorizationFailed}, committed: true},
			side.Group{Kind: side.Share, MembersCause: denied, Commits: committed7},
		},
		"a denied group": {
			"", kindsBroker{codes: codes{side.Consumer: kerr.GroupAuthorizationFailed}},
			side.Group{Cause: "GROUP_AUTHORIZATION_FAILED"},
		},
		"a listed streams group is not described": {
			side.Streams, kindsBroker{broken: side.Streams, committed: true},
			side.Group{Kind: side.Streams, State: "Stable", MembersCause: "connection_closed", Commits: committed7},
		},
		"commits prove a group that is not described": {
			"", kindsBroker{broken: side.Streams, committed: true},
			side.Group{MembersCause: "connection_closed", Commits: committed7},
		},
		"a kind cannot be ruled out": {"", kindsBroker{broken: side.Share}, side.Group{Cause: "connection_closed"}},
		"a failure outweighs a request that is not offered": {
			"", kindsBroker{codes: oldBroker, broken: side.Streams}, side.Group{Cause: "connection_closed"},
		},
		"an old broker has no such group": {"", kindsBroker{codes: oldBroker}, side.Group{Cause: "GROUP_ID_NOT_FOUND"}},
		"an old broker deletes a listed group": {
			side.Classic, kindsBroker{codes: oldBroker}, side.Group{State: "Stable", Cause: "GROUP_ID_NOT_FOUND"},
		},
		"an old client cannot describe a listed group": {
			side.Classic, kindsBroker{codes: oldBroker, committed: true},
			side.Group{State: "Stable", MembersCause: "UNSUPPORTED_VERSION", Commits: committed7},
		},
	} {
		c.want.Name = "billing"
		assert.Equal(t, &c.want, readBilling(t, &c.broker, c.listed), name)
	}
}

func TestABrokerThatDoesNotAnswerIsNotAskedAboutEveryKind(t *testing.T) {
	broker := failing(context.DeadlineExceeded)
	assert.Equal(t, "no_response", readBilling(t, broker, "").Cause)
	assert.Len(t, broker.requests, 2)
}

func TestMembersCauseGivesWayIfTheCommitsFailToo(t *testing.T) {
	want := &side.Group{Name: "billing", Kind: side.Streams, State: "Stable", Cause: "connection_closed"}
	assert.Equal(t, want, readBilling(t, failing(io.EOF), side.Streams))
}
