package cluster

import (
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/side"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

// codesWithout returns the codes of one sample's findings, without the topics that match.
func (m *fakeCluster) codesWithout(pattern string) (codes []health.Code) {
	o := m.observe()
	o.metadata.value.topics = slices.Clone(m.topics)
	o.metadata.value.keepTopics(side.Filter{Exclude: []*regexp.Regexp{regexp.MustCompile(pattern)}})
	for _, f := range evaluate(o, m.now).findings(finding.NewEngine(clusterFindings, finding.Thresholds{})) {
		codes = append(codes, f.Code)
	}
	return codes
}

func TestAnExcludedTopicHasNoFinding(t *testing.T) {
	m := newFakeCluster(3)
	m.add("orders", []int32{0, 1, 2})
	m.add("scratch", []int32{2})[0].leader = -1
	require.Equal(t, []health.Code{health.PartitionOffline}, m.codesWithout("^$"))
	assert.Empty(t, m.codesWithout("scratch"))
}

func TestAFilterDoesNotMakeAnEvenClusterLookSkewed(t *testing.T) {
	m := newFakeCluster(4)
	m.add("east", slices.Repeat([][]int32{{0, 1}, {1, 0}}, 30)...)
	m.add("west", slices.Repeat([][]int32{{2, 3}, {3, 2}}, 30)...)
	m.add("wide", []int32{0, 1, 2, 3})
	assert.Empty(t, m.codesWithout("west"))

	m.topics = slices.Delete(m.topics, 1, 2)
	assert.Equal(t, []health.Code{health.LeaderSkew, health.ReplicaSkew}, m.codesWithout("west"), "without that topic it is")
}
