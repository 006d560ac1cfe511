package cluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/side"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

// A fakeCluster produces observations without a broker, with the ISRs and sizes that kfake lacks.
type fakeCluster struct {
	now     time.Time
	engine  *finding.Engine[*evaluation]
	brokers []int32
	topics  []topicMetadata
	configs map[string]topicConfig
	moving  reassignments
	sizes   map[side.Partition]int64
	rates   map[side.Partition]float64
	disks   map[int32]*float64
	quorum  error // how requests for the controller fail
	// releases has the brokers that are not known to run Kafka 3.7 or later. It is nil for one that does not tell.
	releases map[int32]*release
}

// newFakeCluster has brokers 0 to n-1.
func newFakeCluster(n int32) *fakeCluster {
	m := &fakeCluster{
		now:     time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC),
		engine:  finding.NewEngine(clusterFindings, defaultConfig().thresholds),
		configs: map[string]topicConfig{}, moving: reassignments{}, disks: map[int32]*float64{},
		sizes: map[side.Partition]int64{}, rates: map[side.Partition]float64{},
	}
	for id := range n {
		m.brokers = append(m.brokers, id)
	}
	return m
}

// add makes a topic of empty partitions with these replicas, all in sync, and min ISR 2.
func (m *fakeCluster) add(name string, replicas ...[]int32) []partition {
	t := topicMetadata{name: name}
	for i, ids := range replicas {
		t.partitions = append(t.partitions, partition{index: int32(i), leader: ids[0], replicas: ids, isr: slices.Clone(ids)})
		m.sizes[partitionOf(name, i)] = 0
		m.rates[partitionOf(name, i)] = 0
	}
	m.topics = append(m.topics, t)
	m.configs[name] = topicConfig{minISR: new(2)}
	return t.partitions
}

// addTopics adds topics whose replicas are placed round-robin.
func (m *fakeCluster) addTopics(topics, partitions, factor int) *fakeCluster {
	for t := range topics {
		replicas := make([][]int32, partitions)
		for p := range replicas {
			for r := range factor {
				replicas[p] = append(replicas[p], m.brokers[(t*partitions+p+r)%len(m.brokers)])
			}
		}
		m.add(fmt.Sprintf("topic-%05d", t), replicas...)
	}
	return m
}

func partitionOf(topic string, index int) side.Partition {
	return side.Partition{Topic: topic, Index: int32(index)}
}

func (m *fakeCluster) eachPartition(change func(*partition)) {
	for _, t := range m.topics {
		for i := range t.partitions {
			change(&t.partitions[i])
		}
	}
}

func (m *fakeCluster) stop(id int32) {
	m.brokers = slices.DeleteFunc(m.brokers, func(b int32) bool { return b == id })
	m.eachPartition(func(p *partition) {
		p.isr = slices.DeleteFunc(p.isr, func(b int32) bool { return b == id })
		if len(p.isr) == 0 {
			p.leader = -1
		} else if p.leader == id {
			p.leader = p.isr[0]
		}
	})
}

func (m *fakeCluster) start(id int32) { m.brokers = append(m.brokers, id) }

func (m *fakeCluster) catchUp() {
	m.eachPartition(func(p *partition) { p.isr = slices.Clone(p.replicas) })
}

func (m *fakeCluster) electPreferred() {
	m.eachPartition(func(p *partition) { p.leader = p.replicas[0] })
}

func respondedQuery[T any](value *T, err error, now time.Time) (r query[T]) {
	r.record(value, err, now, defaultInterval)
	return r
}

func (m *fakeCluster) observe() observations {
	l := &metadata{topics: m.topics, hasController: true}
	o := observations{
		metadata: respondedQuery(l, nil, m.now), quorum: respondedQuery(&quorum{leader: 100}, m.quorum, m.now),
		reassignments: respondedQuery(&m.moving, m.quorum, m.now), configs: respondedQuery(&configs{topics: m.configs}, nil, m.now),
		brokers: map[int32]brokerQueries{},
	}
	for _, id := range m.brokers {
		l.brokers = append(l.brokers, Broker{ID: id, Listed: true})
		o.brokers[id] = brokerQueries{
			release: m.releaseOf(id),
			ping:    respondedQuery(&struct{}{}, nil, m.now),
			logs:    respondedQuery(&logs{sizes: m.sizes, fullest: "/logs", used: m.disks[id]}, nil, m.now),
			writes:  respondedQuery(&writes{rates: m.rates}, nil, m.now),
		}
	}
	return o
}

func (m *fakeCluster) releaseOf(id int32) query[release] {
	running, listed := m.releases[id]
	switch {
	case !listed:
		return respondedQuery(&release{capsMinISR: true}, nil, m.now)
	case running == nil:
		return respondedQuery(running, kerr.InvalidRequest, m.now)
	default:
		return respondedQuery(running, nil, m.now)
	}
}

func (m *fakeCluster) snapshot() Snapshot { return evaluate(m.observe(), m.now).Snapshot }

// sampleFor samples now and at each interval for d, and returns the last findings.
func (m *fakeCluster) sampleFor(d time.Duration) []health.Finding {
	for end := m.now.Add(d); ; m.now = m.now.Add(defaultInterval) {
		findings := evaluate(m.observe(), m.now).findings(m.engine)
		if !m.now.Before(end) {
			return findings
		}
	}
}

// withoutMessages gives findings without their wording.
func withoutMessages(findings []health.Finding) (lines []string) {
	for _, f := range findings {
		f.Message = ""
		lines = append(lines, f.String())
	}
	return lines
}
