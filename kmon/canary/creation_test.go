//go:build synctests

package canary_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

// A creation is what one CreateTopics request asked for.
type creation struct {
	partitions int32
	replicas   int16
	configs    []string
}

// A rule is how a managed service refuses some creations.
type rule struct {
	refuses func(creation) bool
	err     *kerr.Error
	message string
}

func refusing(config string) func(creation) bool {
	return func(c creation) bool { return slices.Contains(c.configs, config) }
}

func always(creation) bool { return true }

// enforce answers with the first rule that refuses. Its result gives the creations so far.
func (s *fixture) enforce(rules ...rule) func() []creation {
	var mu sync.Mutex
	var all []creation
	s.Kfake().ControlKey(kmsg.CreateTopics.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		s.Kfake().KeepControl()
		asked := req.(*kmsg.CreateTopicsRequest).Topics[0]
		c := creation{partitions: asked.NumPartitions, replicas: asked.ReplicationFactor}
		for _, config := range asked.Configs {
			c.configs = append(c.configs, config.Name)
		}
		mu.Lock()
		defer mu.Unlock()
		all = append(all, c)
		for _, r := range rules {
			if r.refuses(c) {
				resp := req.ResponseKind().(*kmsg.CreateTopicsResponse)
				resp.Topics = []kmsg.CreateTopicsResponseTopic{{Topic: topic, ErrorCode: r.err.Code, ErrorMessage: &r.message}}
				return resp, nil, true
			}
		}
		return nil, nil, false
	})
	return func() []creation {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(all)
	}
}

func TestCreationKeepsWhatTheServiceTakes(t *testing.T) {
	const policy, retention, segment = "cleanup.policy", "retention.ms", "segment.ms"
	all := []string{policy, retention, segment}
	setsReplicas := func(c creation) bool { return c.replicas != -1 }
	for name, c := range map[string]struct {
		rules []rule
		want  creation
	}{
		"one config": {[]rule{{refusing(segment), kerr.InvalidConfig, ""}}, creation{3, 3, []string{policy, retention}}},
		"another":    {[]rule{{refusing(policy), kerr.PolicyViolation, ""}}, creation{3, 3, []string{retention, segment}}},
		"two configs": {
			[]rule{{refusing(retention), kerr.PolicyViolation, ""}, {refusing(segment), kerr.InvalidConfig, ""}},
			creation{3, 3, []string{policy}},
		},
		"any config": {[]rule{{func(c creation) bool { return len(c.configs) > 0 }, kerr.InvalidRequest, ""}}, creation{3, 3, nil}},
		"three replicas": {
			[]rule{{func(c creation) bool { return c.replicas > 2 }, kerr.InvalidReplicationFactor, ""}},
			creation{3, 2, all},
		},
		"any number of replicas":    {[]rule{{setsReplicas, kerr.InvalidReplicaAssignment, ""}}, creation{3, -1, all}},
		"replicas, without a word":  {[]rule{{setsReplicas, kerr.PolicyViolation, ""}}, creation{3, -1, all}},
		"replicas, as a bad config": {[]rule{{setsReplicas, kerr.InvalidConfig, ""}}, creation{3, -1, all}},
		"all but one replica": {
			[]rule{{func(c creation) bool { return c.replicas != 1 }, kerr.PolicyViolation, "Replication factor must be 1"}},
			creation{3, 1, all},
		},
		"all but one partition": {
			[]rule{{func(c creation) bool { return c.partitions != 1 }, kerr.InvalidPartitions, ""}},
			creation{1, 3, all},
		},
		"one config is refused, one required, and so are the default replicas": {
			[]rule{
				{refusing(segment), kerr.PolicyViolation, ""},
				{func(c creation) bool { return !refusing(retention)(c) }, kerr.PolicyViolation, ""},
				{setsReplicas, kerr.PolicyViolation, ""},
			},
			creation{3, -1, []string{policy, retention}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				s := newFixture(t)
				creations := s.enforce(c.rules...)
				s.start(canary.WithTopicCreation())
				require.NoError(t, s.canary.Wait(t.Context(), 1))
				s.requireHealthy()

				sent := creations()
				require.Equal(t, creation{3, 3, all}, sent[0])
				assert.Equal(t, c.want, sent[len(sent)-1])
			})
		})
	}
}

func TestAFailedCreationIsExplained(t *testing.T) {
	badSegment := rule{refusing("segment.ms"), kerr.InvalidConfig, "segment.ms is fixed"}
	for name, c := range map[string]struct {
		last   rule
		advice string
	}{
		"no setting helps": {rule{always, kerr.PolicyViolation, "names must begin with team-"}, "as the cluster's rules require"},
		"it is denied":     {rule{always, kerr.TopicAuthorizationFailed, "Authorization failed."}, "Create permission"},
	} {
		t.Run(name, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				s := newFixture(t)
				creations := s.enforce(badSegment, c.last)
				s.start(canary.WithTopicCreation())
				err := s.canary.Wait(t.Context(), 1)
				require.ErrorContains(t, err, c.last.err.Message)
				require.ErrorContains(t, err, c.last.message)

				s.WaitFinding(health.CanaryFailing)
				const lookups = 240
				for range lookups {
					time.Sleep(interval)
					f := s.canary.Findings()[0]
					require.Equal(t, c.last.err.Message, f.Cause)
					require.Contains(t, f.Message, c.last.message)
					require.Contains(t, f.Advice, c.advice)
				}
				assert.Less(t, len(creations()), 2*lookups+50, "the search is not repeated at each lookup")
			})
		})
	}
}

func TestAFailureThatMayPassCostsNoSetting(t *testing.T) {
	for _, err := range []*kerr.Error{kerr.NotController, kerr.ThrottlingQuotaExceeded, kerr.UnknownServerError, kerr.TopicAuthorizationFailed} {
		kmontest.Virtual(t, func(t *testing.T) {
			s := newFixture(t)
			creations := s.enforce(rule{always, err, ""})
			s.start(canary.WithTopicCreation())
			assert.Equal(t, err.Message, s.WaitFinding(health.CanaryFailing).Cause)
			sent := creations()
			require.NotEmpty(t, sent)
			for _, c := range sent {
				assert.Equal(t, sent[0], c)
			}
		})
	}
}

func TestAdviceOnADeletedTopicKnowsThatCreationIsOn(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		s := newFixture(t)
		s.start(canary.WithTopicCreation())
		require.NoError(t, s.canary.Wait(t.Context(), 1))
		require.NoError(t, s.Kfake().DeleteTopic(topic))
		assert.Contains(t, s.WaitFinding(health.CanaryFailing).Advice, "only once")
	})
}
