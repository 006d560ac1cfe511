package side_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/internal/side"
	"example.com/kmon/kmon/kmontest"
)

func TestCommitsComeWithTheirMetadata(t *testing.T) {
	for name, versions := range map[string]*kversion.Versions{"Kafka 2.1": kversion.V2_1_0(), "the newest": kversion.Stable()} {
		t.Run(name, func(t *testing.T) {
			kit := kmontest.New(t, kmontest.WithBrokers(1), kmontest.WithTopic("orders", 2))
			commit := kmsg.NewPtrOffsetCommitRequest()
			commit.Group = "billing"
			commit.Topics = []kmsg.OffsetCommitRequestTopic{{
				Topic: "orders", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: 7, Metadata: new("seven")}},
			}}
			_, err := commit.RequestWith(t.Context(), kit.NewClient(kgo.MaxVersions(kversion.V3_0_0())))
			require.NoError(t, err)

			cl := kit.NewClient(kgo.MaxVersions(versions))
			coordinators, err := side.FindCoordinators(t.Context(), cl, []string{"billing"})
			require.NoError(t, err)
			first, second := side.Partition{Topic: "orders"}, side.Partition{Topic: "orders", Index: 1}
			query := side.CommitQuery{Group: "billing", Partitions: []side.Partition{first, second}, Stable: true}
			routes := []kmsg.Requestor{cl, cl.Broker(int(coordinators["billing"].Broker))}
			for _, via := range routes {
				want := map[side.Partition]side.Commit{first: {Offset: 7, Metadata: "seven"}, second: {Offset: -1}}
				assert.Equal(t, want, query.Fetch(t.Context(), via))
			}

			kit.FailRequests(kmsg.OffsetFetch, kerr.GroupAuthorizationFailed)
			for _, via := range routes {
				assert.Equal(t, "GROUP_AUTHORIZATION_FAILED", query.Fetch(t.Context(), via)[first].Cause)
			}
		})
	}
}

func TestCommitQueryWithBadAnswers(t *testing.T) {
	query := side.CommitQuery{Group: "billing", Partitions: []side.Partition{orders(0), orders(1)}}
	incomplete := answering(&kmsg.OffsetFetchResponse{Topics: []kmsg.OffsetFetchResponseTopic{{
		Topic:      "orders",
		Partitions: []kmsg.OffsetFetchResponseTopicPartition{{Partition: 0, Offset: 7}, {Partition: 9, Offset: 7}},
	}}})
	assert.Equal(t, map[side.Partition]side.Commit{orders(0): {Offset: 7}, orders(1): {Cause: "no_response"}}, query.Fetch(t.Context(), incomplete))

	closed := side.Commit{Cause: "connection_closed"}
	assert.Equal(t, map[side.Partition]side.Commit{orders(0): closed, orders(1): closed}, query.Fetch(t.Context(), failing(io.EOF)))
}
