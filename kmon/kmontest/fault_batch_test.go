//go:build synctests

package kmontest_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/kmon/kmontest"
)

// writeBatches writes batches of three records to partition 0.
func writeBatches(t *testing.T, c *kmontest.Cluster, batches int) {
	cl := newClient(t, c.ClientOptions(), kgo.ManualFlushing())
	for range batches {
		for range 3 {
			send(t, cl, 0)
		}
		require.NoError(t, cl.Flush(t.Context()))
		synctest.Wait() // a sender that is still running would take the next record alone
	}
}

func TestCorruptBatch(t *testing.T) {
	for name, versions := range map[string]*kversion.Versions{"topic IDs": kversion.Stable(), "topic names": kversion.V2_1_0()} {
		t.Run(name, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				c := newCluster(t)
				read := func() ([]int64, []error) {
					cl := newClient(t, c.ClientOptions(), kgo.ConsumeTopics(topic), kgo.MaxVersions(versions))
					defer cl.Close()
					return pollFor(t, cl, time.Minute)
				}
				fault := c.CorruptBatch(topic, 0, 4)
				sameBatch := c.CorruptBatch(topic, 0, 5)
				unwritten := c.CorruptBatch(topic, 0, 9)
				elsewhere := c.CorruptBatch(topic, 3, 0)
				writeBatches(t, c, 3)

				offsets, errs := read()
				require.NotEmpty(t, errs)
				require.ErrorContains(t, errs[0], "crc")
				assert.Equal(t, []int64{0, 1, 2}, offsets)
				assert.Positive(t, fault.Hits())
				assert.Equal(t, fault.Hits(), sameBatch.Hits())
				assert.Zero(t, unwritten.Hits())
				assert.Zero(t, elsewhere.Hits())

				fault.Undo()
				sameBatch.Undo()
				offsets, errs = read()
				assert.Len(t, offsets, 9)
				assert.Empty(t, errs)
			})
		})
	}
}

func TestCorruptBatchReachesEachKindOfGroup(t *testing.T) {
	inEachGroupKind(t, func(t *testing.T, join ...kgo.Opt) {
		c := newCluster(t)
		cl := newClient(t, c.ClientOptions(), join...)
		time.Sleep(time.Minute)
		fault := c.CorruptBatch(topic, 0, 0)
		writeBatches(t, c, 1)

		offsets, errs := pollFor(t, cl, time.Minute)
		require.NotEmpty(t, errs)
		require.ErrorContains(t, errs[0], "crc")
		assert.Empty(t, offsets)
		assert.Positive(t, fault.Hits())
	})
}
