package cluster

import (
	"fmt"
	"slices"
	"time"

	"example.com/kmon/internal/side"
	"example.com/kmon/kmon/health"
)

// A model is a cluster for the pure core, with the ISRs and sizes that kfake lacks.
type model struct {
	now     time.Time
	judge   judge
	brokers []int32
	topics  []topicLayout
	configs map[string]topicConfig
	moving  reassignments
	sizes   map[side.Partition]int64
	rates   map[side.Partition]float64
	disks   map[int32]*float64
	quorum  error // how questions for the controller fail
}

// newModel has brokers 0 to n-1.
func newModel(n int32) *model {
	m := &model{
		now: time.Date(2026, 1, 2, 0, 0, 0, 0, time.UTC), judge: judge{grace: defaultGrace, stuck: defaultStuck},
		configs: map[string]topicConfig{}, moving: reassignments{}, disks: map[int32]*float64{},
		sizes: map[side.Partition]int64{}, rates: map[side.Partition]float64{},
	}
	for id := range n {
		m.brokers = append(m.brokers, id)
	}
	return m
}

// add makes a topic of empty partitions with these replicas, all in sync, and min ISR 2.
func (m *model) add(name string, replicas ...[]int32) []partition {
	t := topicLayout{name: name}
	for i, ids := range replicas {
		t.partitions = append(t.partitions, partition{int32(i), ids[0], ids, slices.Clone(ids)})
		m.sizes[at(name, i)] = 0
		m.rates[at(name, i)] = 0
	}
	m.topics = append(m.topics, t)
	m.configs[name] = topicConfig{minISR: new(2)}
	return t.partitions
}

// fill adds topics whose replicas go round the brokers.
func (m *model) fill(topics, partitions, factor int) *model {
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

func at(topic string, index int) side.Partition {
	return side.Partition{Topic: topic, Index: int32(index)}
}

func (m *model) eachPartition(change func(*partition)) {
	for _, t := range m.topics {
		for i := range t.partitions {
			change(&t.partitions[i])
		}
	}
}

func (m *model) stop(id int32) {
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

func (m *model) start(id int32) { m.brokers = append(m.brokers, id) }

func (m *model) catchUp() {
	m.eachPartition(func(p *partition) { p.isr = slices.Clone(p.replicas) })
}

func (m *model) electPreferred() {
	m.eachPartition(func(p *partition) { p.leader = p.replicas[0] })
}

func answered[T any](value *T, err error, now time.Time) (r reading[T]) {
	r.record(value, err, now, defaultInterval)
	return r
}

func (m *model) observe() observations {
	l := &layout{topics: m.topics, hasController: true}
	o := observations{
		layout: answered(l, nil, m.now), quorum: answered(&quorum{leader: 100}, m.quorum, m.now),
		reassignments: answered(&m.moving, m.quorum, m.now), configs: answered(&configs{topics: m.configs}, nil, m.now),
		brokers: map[int32]brokerReadings{},
	}
	for _, id := range m.brokers {
		l.brokers = append(l.brokers, Broker{ID: id, Listed: true})
		o.brokers[id] = brokerReadings{
			answered(&struct{}{}, nil, m.now),
			answered(&logs{sizes: m.sizes, fullest: "/logs", used: m.disks[id]}, nil, m.now),
			answered(&writes{rates: m.rates}, nil, m.now),
		}
	}
	return o
}

func (m *model) snapshot() Snapshot { return evaluate(m.observe(), m.now).Snapshot }

// pass samples now and at each interval for d, and returns the last findings.
func (m *model) pass(d time.Duration) []health.Finding {
	for end := m.now.Add(d); ; m.now = m.now.Add(defaultInterval) {
		if findings := m.judge.findings(evaluate(m.observe(), m.now)); !m.now.Before(end) {
			return findings
		}
	}
}

// outline gives findings without their wording.
func outline(findings []health.Finding) (lines []string) {
	for _, f := range findings {
		f.Message = ""
		lines = append(lines, f.String())
	}
	return lines
}
