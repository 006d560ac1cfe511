//go:build synctests

package hooks_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/internal/metrics"
)

func TestARoutineCodeHidesNoErrorInTheSameAnswer(t *testing.T) {
	virtual(t, func(t *testing.T, r fixture) {
		answered := []kmsg.AddPartitionsToTxnResponseTopicPartition{
			{Partition: 0, ErrorCode: kerr.OperationNotAttempted.Code},
			{Partition: 1, ErrorCode: kerr.TopicAuthorizationFailed.Code},
		}
		r.Kfake().ControlKey(kmsg.AddPartitionsToTxn.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			topics := []kmsg.AddPartitionsToTxnResponseTopic{{Topic: topic, Partitions: answered}}
			return &kmsg.AddPartitionsToTxnResponse{Version: request.GetVersion(), Topics: topics}, nil, true
		})
		_, err := r.producer(kgo.MaxVersions(kversion.V3_4_0())).SeedBrokers()[0].Request(t.Context(), kmsg.NewPtrAddPartitionsToTxnRequest())
		require.NoError(t, err)

		r.RequireMetric(metrics.RequestErrors.Name, 1)
		r.RequireMetric(metrics.RequestErrors.Name, 1, errorType("TOPIC_AUTHORIZATION_FAILED"))
	})
}
