//go:build synctests

package kmontest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/kmon/kmontest"
)

func TestTheClockMovesThroughFetchesThatAreRetriedAtOnce(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		k := kmontest.New(t)
		broker := k.NewClient(kgo.DisableClientMetrics()).Broker(0)
		fetch := kmsg.NewPtrFetchRequest()
		fetch.Topics = []kmsg.FetchRequestTopic{{TopicID: [16]byte{1}, Partitions: []kmsg.FetchRequestTopicPartition{{}}}}
		start := time.Now()
		for range 100 {
			answer, err := fetch.RequestWith(t.Context(), broker)
			if assert.NoError(t, err) {
				assert.Equal(t, kerr.UnknownTopicID.Code, answer.Topics[0].Partitions[0].ErrorCode)
			}
		}
		assert.GreaterOrEqual(t, time.Since(start), time.Second)
	})
}
