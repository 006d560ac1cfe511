//go:build synctests

package kmontest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon/kmontest"
)

func TestMembersThatDieWhileJoiningAreEvicted(t *testing.T) {
	// Left to itself, kfake keeps each of them with a chance of one half.
	const victims = 16
	kmontest.Virtual(t, func(t *testing.T) {
		c := newCluster(t)
		join := func(id string) {
			newClient(t, c.ClientOptions(), kgo.ClientID(id), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.HeartbeatInterval(10*time.Second))
		}
		join("survivor")
		time.Sleep(5 * time.Second)
		for range victims {
			join("victim")
		}
		time.Sleep(time.Second)
		require.Equal(t, "PreparingRebalance", c.Kfake().GroupInfo(group).State)
		require.Len(t, members(c), 1+victims)

		c.KillMember("victim")
		time.Sleep(45 * time.Second)
		assert.Len(t, members(c), 1+victims, "a session starts when the join is answered")
		time.Sleep(10 * time.Second)
		assert.Equal(t, []string{"survivor"}, members(c))
	})
}

func TestAMemberThatWaitsToJoinKeepsItsPlace(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		c := newCluster(t)
		join := func(id string, session time.Duration) *kgo.Client {
			return newClient(t, c.ClientOptions(), kgo.ClientID(id), kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.SessionTimeout(session))
		}
		waiting := join("waiting", 10*time.Second)
		join("victim", 50*time.Second)
		time.Sleep(time.Minute)
		idBefore, generationBefore := waiting.GroupMetadata()

		c.KillMember("victim")
		waiting.ForceRebalance()
		time.Sleep(40 * time.Second)
		require.Equal(t, "PreparingRebalance", c.Kfake().GroupInfo(group).State)
		assert.ElementsMatch(t, []string{"waiting", "victim"}, members(c))

		time.Sleep(15 * time.Second)
		id, generation := waiting.GroupMetadata()
		assert.Equal(t, idBefore, id)
		assert.Greater(t, generation, generationBefore)
		assert.Equal(t, []string{"waiting"}, members(c))
	})
}
