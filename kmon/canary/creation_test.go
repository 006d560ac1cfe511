//go:build synctests

package canary_test

import (
	"slices"
	"sync"
	"sync/atomic"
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

func replicasOtherThan(n int16) func(creation) bool {
	return func(c creation) bool { return c.replicas != n }
}

func partitionsOutside(least, most int32) func(creation) bool {
	return func(c creation) bool { return c.partitions < least || c.partitions > most }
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
		"a config, as a server error": {
			[]rule{{refusing(segment), kerr.UnknownServerError, "Unsupported config segment.ms"}},
			creation{3, 3, []string{policy, retention}},
		},
		"a config, as unsupported": {
			[]rule{{refusing(policy), kerr.UnsupportedVersion, "cleanup.policy is not supported"}},
			creation{3, 3, []string{retention, segment}},
		},
		"a config, as denied": {
			[]rule{{refusing(retention), kerr.TopicAuthorizationFailed, "not allowed to set retention.ms"}},
			creation{3, 3, []string{policy, segment}},
		},
		"replicas, as a server error":      {[]rule{{replicasOtherThan(2), kerr.UnknownServerError, "Bad replication factor"}}, creation{3, 2, all}},
		"one replica, without a word":      {[]rule{{replicasOtherThan(1), kerr.PolicyViolation, ""}}, creation{3, 1, all}},
		"two replicas, in other words":     {[]rule{{replicasOtherThan(2), kerr.PolicyViolation, "RF must be 2"}}, creation{3, 2, all}},
		"more partitions, without a word":  {[]rule{{partitionsOutside(4, 50), kerr.PolicyViolation, ""}}, creation{6, 3, all}},
		"fewer partitions, without a word": {[]rule{{partitionsOutside(1, 2), kerr.PolicyViolation, ""}}, creation{2, 3, all}},
		"a quoted range":                   {[]rule{{partitionsOutside(10, 50), kerr.PolicyViolation, "3 is not in [10, 50]"}}, creation{10, 3, all}},
		"every setting, one after another": {
			[]rule{
				{refusing(segment), kerr.UnknownServerError, "segment.ms cannot be 21600000"},
				{replicasOtherThan(2), kerr.PolicyViolation, ""},
				{partitionsOutside(8, 8), kerr.PolicyViolation, "It must be 8."},
			},
			creation{8, 2, []string{policy, retention}},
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

func TestCreationTriesMoreReplicas(t *testing.T) {
	for replicas, message := range map[int16]string{4: "", 5: "Replication factor must be 5"} {
		kmontest.Virtual(t, func(t *testing.T) {
			s := newFixture(t, kmontest.WithBrokers(5))
			creations := s.enforce(rule{replicasOtherThan(replicas), kerr.PolicyViolation, message})
			s.start(canary.WithTopicCreation())
			require.NoError(t, s.canary.Wait(t.Context(), 1))

			sent := creations()
			assert.Equal(t, creation{5, replicas, sent[0].configs}, sent[len(sent)-1])
		})
	}
}

func TestASearchGoesOnAfterAnErrorThatPasses(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		s := newFixture(t)
		var throttled atomic.Bool
		creations := s.enforce(
			rule{replicasOtherThan(-1), kerr.PolicyViolation, ""},
			rule{func(creation) bool { return !throttled.Swap(true) }, kerr.ThrottlingQuotaExceeded, "Too many partitions at once"},
		)
		s.start(canary.WithTopicCreation())
		require.ErrorContains(t, s.canary.Wait(t.Context(), 1), kerr.ThrottlingQuotaExceeded.Message)
		before := creations()

		time.Sleep(2 * interval)
		require.Equal(t, before[len(before)-1:], creations()[len(before):], "only the interrupted choice is sent again")
		require.NoError(t, s.canary.Wait(t.Context(), 1))
		s.requireHealthy()
	})
}

func TestASearchThatIsStuckStartsAgain(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		s := newFixture(t)
		var relaxed atomic.Bool
		s.enforce(
			rule{replicasOtherThan(3), kerr.UnknownServerError, ""},
			rule{func(creation) bool { return !relaxed.Load() }, kerr.PolicyViolation, ""},
		)
		s.start(canary.WithTopicCreation())
		require.ErrorContains(t, s.canary.Wait(t.Context(), 1), kerr.UnknownServerError.Message)

		relaxed.Store(true)
		time.Sleep(2 * time.Minute)
		require.NoError(t, s.canary.Wait(t.Context(), 1))
	})
}

func TestASearchIsBoundedAndPaced(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		s := newFixture(t)
		creations := s.enforce(rule{always, kerr.PolicyViolation, "See rules 7, 8, 9, 10, 11 and 12"})
		s.start(canary.WithTopicCreation())
		time.Sleep(time.Second)
		assert.LessOrEqual(t, len(creations()), 41)

		require.ErrorContains(t, s.canary.Wait(t.Context(), 1), "See rules")
		const lookups = 100
		time.Sleep(lookups * interval)
		assert.InDelta(t, 200+lookups, len(creations()), 2)
	})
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
