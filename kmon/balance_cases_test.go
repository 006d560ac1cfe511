//go:build synctests

package kmon_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/kmon/health"
)

func TestTheUsableShareAgreesWithTheMetric(t *testing.T) {
	both := []string{"nine", "one"}
	singles := []string{"one", "another", "third", "fourth"}
	for name, c := range map[string]struct {
		balancer kgo.GroupBalancer
		topics   [][]string // by member
		cause    string
		percent  string
		suggests bool // other counts of members or partitions
	}{
		"equal subscriptions":      {assign.Fair(), [][]string{both, both, both}, "remainder", "83%", true},
		"9, 1 and 0 under Fair":    {assign.Fair(), [][]string{{"nine"}, {"one"}, {"one"}}, "unequal_subscriptions", "37%", false},
		"9, 1 and 0 under sticky":  {kgo.CooperativeStickyBalancer(), [][]string{{"nine"}, {"one"}, {"one"}}, "unequal_subscriptions", "37%", false},
		"unequal, but split well":  {assign.Fair(), [][]string{both, {"nine"}, {"nine"}}, "remainder", "83%", false},
		"unequal in a missing one": {assign.Fair(), [][]string{{"nine", "one", "missing"}, both, both}, "remainder", "83%", true},
		"range gives 4, 0 and 0":   {kgo.RangeBalancer(), [][]string{singles, singles, singles}, "uneven_assignment", "33%", false},
		"range, and unequal":       {kgo.RangeBalancer(), [][]string{singles, singles, {"one"}}, "uneven_assignment", "", false},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, s *fixture) {
				require.NoError(t, s.Kfake().CreateTopic("nine", 9, nil))
				for _, topic := range singles {
					require.NoError(t, s.Kfake().CreateTopic(topic, 1, nil))
				}
				for i, topics := range c.topics {
					s.member(fmt.Sprint(i), kgo.Balancers(c.balancer), kgo.ConsumeTopics(topics...))
				}
				time.Sleep(2 * time.Minute)
				f := s.WaitFinding(health.PartitionsNotMultiple)
				assert.Equal(t, c.cause, f.Cause)
				assert.Contains(t, f.Message, c.percent)
				assert.Contains(t, f.Message, fmt.Sprintf(" %.0f%% ", 100*s.Metric(metrics.AssignmentUsable.Name)))
				assert.Equal(t, c.suggests, strings.Contains(f.Message, "nearest counts"), f.Message)
				assert.Equal(t, c.suggests, strings.Contains(f.Advice, "choose a number of members"), f.Advice)
			})
		})
	}
}
