//go:build synctests

package kmon_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/assign"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

// denyDescribeOnInvoices makes the brokers answer a Watcher as Kafka does without that
// permission. The group's commits are then 3 in partition 0 of orders, and nothing else.
func (w *watch) denyDescribeOnInvoices() *atomic.Bool {
	layout, err := kmsg.NewPtrMetadataRequest().RequestWith(w.t.Context(), w.writer)
	require.NoError(w.t, err)
	for i := range layout.Topics {
		if topic := &layout.Topics[i]; *topic.Topic == invoices {
			*topic = kmsg.MetadataResponseTopic{Topic: topic.Topic, ErrorCode: kerr.TopicAuthorizationFailed.Code}
		}
	}
	denied := new(atomic.Bool)
	denied.Store(true)
	w.Kfake().Control(func(req kmsg.Request) (kmsg.Response, error, bool) {
		if !denied.Load() {
			return nil, nil, false
		}
		resp := req.ResponseKind()
		switch resp := resp.(type) {
		case *kmsg.MetadataResponse:
			*resp = *layout
		case *kmsg.ConsumerGroupDescribeResponse:
			resp.Groups = []kmsg.ConsumerGroupDescribeResponseGroup{{Group: billing, ErrorCode: kerr.TopicAuthorizationFailed.Code}}
		case *kmsg.OffsetFetchResponse:
			topic := kmsg.OffsetFetchResponseGroupTopic{Topic: orders, Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{{Offset: 3}}}
			resp.Groups = []kmsg.OffsetFetchResponseGroup{{Group: billing, Topics: []kmsg.OffsetFetchResponseGroupTopic{topic}}}
		default:
			return nil, nil, false
		}
		w.Kfake().KeepControl()
		return resp, nil, true
	})
	return denied
}

func (w *watch) degradedTopics() (topics []string) {
	for _, f := range w.Monitor.Report().Findings {
		if f.Code == health.MonitorDegraded && f.Cause == kerr.TopicAuthorizationFailed.Message {
			topics = append(topics, f.Topic)
		}
	}
	return topics
}

func TestATopicThatAWatcherMayNotDescribeIsNamedAndHidesNoOther(t *testing.T) {
	for _, running := range []bool{true, false} {
		t.Run(fmt.Sprint("running=", running), func(t *testing.T) {
			withWatchOfBothProtocols(t, func(t *testing.T, w *watch) {
				w.createInvoices(1)
				w.send(0, 10)
				w.commit(orders, 3)
				w.commit(invoices, 0)
				want := health.GroupStopped
				if running {
					want = health.GroupStalled
					w.join(kgo.ConsumeTopics(orders, invoices), kgo.DisableAutoCommit(), kgo.MetadataMaxAge(time.Hour))
					w.WaitSettled(billing, 1)
				}
				w.start()
				denied := w.denyDescribeOnInvoices()

				assert.Equal(t, orders, w.await(want, stuck+time.Minute).Topic)
				assert.Contains(t, w.degradedTopics(), invoices)
				assert.Equal(t, lag.Unknown, w.partition(invoices, 0).Status)
				assert.Equal(t, new(int64(7)), w.partition(orders, 0).Lag)
				assert.Nil(t, w.group(billing).Lag)
				membersAreHidden := running && !w.classic
				assert.Equal(t, membersAreHidden, w.group(billing).MembersCause != "")
				assert.Equal(t, !membersAreHidden, w.HasMetric(metrics.GroupMembers.Name))

				denied.Store(false)
				time.Sleep(2 * samplePeriod)
				assert.Empty(t, w.degradedTopics())
			})
		})
	}
}

func TestAWatchedGroupThatMayReadAHiddenTopicIsNotOK(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.createInvoices(1)
		w.send(0, 3)
		w.join(kgo.ConsumeTopics(orders, invoices), kgo.ServerSideBalancer(), kgo.DisableAutoCommit(), kgo.MetadataMaxAge(time.Hour))
		w.WaitSettled(billing, 1)
		w.denyDescribeOnInvoices()
		w.start()
		want := health.Finding{Severity: health.Info, Cause: "TOPIC_AUTHORIZATION_FAILED", Group: billing}
		assertFinding(t, want, w.await(health.MonitorDegraded, time.Minute))
		w.requireStatus(lag.OK, "")
		assert.Equal(t, lag.Unknown, w.group(billing).Status)
	})
}

// wholeTopics gives each member one topic, as the broker's uniform assignor may.
type wholeTopics struct{ kgo.GroupBalancer }

func (b wholeTopics) MemberBalancer(members []kmsg.JoinGroupResponseMember) (kgo.GroupMemberBalancer, map[string]struct{}, error) {
	balancer, err := kgo.NewConsumerBalancer(b, members)
	return balancer, balancer.MemberTopics(), err
}

func (wholeTopics) Balance(balancer *kgo.ConsumerBalancer, _ map[string]int32) kgo.IntoSyncAssignment {
	plan := balancer.NewPlan()
	members := balancer.Members()
	for i, topic := range []string{orders, invoices} {
		plan.AddPartitions(&members[i%len(members)], topic, []int32{0, 1, 2, 3, 4, 5})
	}
	return plan
}

func TestAWatchedGroupsSkewIsAWarningOnlyWhileItLeavesAMemberBehind(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.createInvoices(6)
		for range 2 {
			member := w.join(kgo.ConsumeTopics(orders, invoices), kgo.Balancers(wholeTopics{kgo.RangeBalancer()}), kgo.AutoCommitMarks())
			handle(t, member, 100*time.Millisecond, nil)
		}
		w.WaitSettled(billing, 2)
		workload.Produce(t, w.writer, orders, 6, 5*time.Second)
		w.start()
		assertFinding(t, health.Finding{Severity: health.Info, Cause: "uneven_topic", Group: billing}, w.await(health.AssignmentSkewed, time.Minute))
		w.RequireQuiet(5 * time.Minute)

		for p := range int32(6) {
			w.send(p, 600)
		}
		assert.Equal(t, health.Warning, w.lasts(health.AssignmentSkewed, 3*time.Minute).Severity)
		assert.Equal(t, health.Info, w.lasts(health.AssignmentSkewed, 10*time.Minute).Severity)
	})
}

func TestAWatchedGroupThatIsAsEvenAsItCanBeIsNotSkewed(t *testing.T) {
	withWatch(t, func(t *testing.T, w *watch) {
		w.createInvoices(1)
		for _, topic := range []string{orders, invoices, invoices} {
			workload.Poll(t, w.join(kgo.ConsumeTopics(topic), kgo.Balancers(assign.Fair())))
			workload.Poll(t, w.join(kgo.ConsumeTopics(topic), kgo.ConsumerGroup("audit")))
		}
		time.Sleep(time.Minute)
		w.start()
		time.Sleep(2 * time.Minute)
		require.Equal(t, new(6), w.group("audit").Skew)
		require.Equal(t, assign.Protocol, w.group(billing).Balancer)
		w.requireNo(health.AssignmentSkewed)
	})
}
