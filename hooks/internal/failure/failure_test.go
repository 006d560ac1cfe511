package failure_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/hooks/internal/failure"
)

func TestASetGroupsByTopicAndBroker(t *testing.T) {
	early := time.Unix(100, 0)
	late := time.Unix(200, 0)
	var set failure.Set
	assert.Nil(t, set.Sorted())

	set.Add("orders", 7, 2, "newer", late)
	set.Add("orders", 3, 2, "older", early)
	set.Add("orders", 5, 2, "newer", late)
	set.Add("orders", 1, 1, "alone", late)
	set.Add("audit", failure.NoPartition, -5, "first seed", early)
	set.Add("audit", failure.NoPartition, -9, "second seed", late)

	assert.Equal(t, []failure.Failure{
		{Cause: "first seed", Since: early, Topic: "audit"},
		{Cause: "alone", Since: late, Topic: "orders", Partitions: []int32{1}, Broker: new(int32(1))},
		{Cause: "older", Since: early, Topic: "orders", Partitions: []int32{3, 5, 7}, Broker: new(int32(2))},
	}, set.Sorted())
}
