package canary

import (
	"cmp"
	"slices"
	"time"

	"example.com/kmon/internal/timing"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

var _ health.Source = (*Canary)(nil)

// Codes returns the codes of all findings that a Canary can have.
func (*Canary) Codes() []health.Code { return canaryFindings.Codes() }

// Findings returns at most one canary_failing for each broker, and one without a broker
// for the topic as a whole. It does no I/O.
func (c *Canary) Findings() []health.Finding {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	results := probeResults{topic: c.topic, at: now, lookups: c.lookups, brokers: c.sortedBrokers(), partitions: c.partitions}
	results.createTopic = c.createTopic
	results.notCreated = c.notCreated
	return c.engine.Evaluate(now, finding.Subject[probeResults]{Input: results, At: now, Cluster: c.clusterName}).Findings
}

// probeResults are everything that a check may know about a Canary. They point into its
// state, and are valid only while its lock is held.
type probeResults struct {
	topic      string
	at         time.Time
	lookups    timing.Streak // of the requests for the topic's metadata
	brokers    []*broker     // sorted by ID
	partitions map[int32]*partition

	createTopic bool // WithTopicCreation is set
	notCreated  *creationFailure
}

type canaryFinding = finding.Definition[probeResults]

// canaryFindings has the definitions in the findings_*.go files.
var canaryFindings = finding.NewCatalogue[probeResults]().WithMerge(mergeByBroker)

// mergeByBroker returns one finding for each broker, sorted, after any that has no broker.
// It keeps the cause and the wording of the first finding, which is the nearest to the root
// cause, and widens its severity, partitions and start to cover the later ones.
func mergeByBroker(found []health.Finding) []health.Finding {
	slices.SortStableFunc(found, func(a, b health.Finding) int { return cmp.Compare(brokerOf(a), brokerOf(b)) })
	var merged []health.Finding
	for i, f := range found {
		if i == 0 || brokerOf(f) != brokerOf(found[i-1]) {
			merged = append(merged, f)
			continue
		}
		first := &merged[len(merged)-1]
		first.Severity = max(first.Severity, f.Severity)
		first.Partitions = append(first.Partitions, f.Partitions...)
		first.Since = timing.Earliest(first.Since, f.Since)
	}
	for i := range merged {
		slices.Sort(merged[i].Partitions)
		merged[i].Partitions = slices.Compact(merged[i].Partitions)
	}
	return merged
}

func brokerOf(f health.Finding) int32 {
	if f.Broker == nil {
		return noLeader
	}
	return *f.Broker
}
