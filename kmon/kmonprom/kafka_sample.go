package kmonprom

import (
	"strconv"

	dto "github.com/prometheus/client_model/go"

	"example.com/kmon/internal/bridge/partitions"
)

// A kafkaSample is what one scrape serves. Each partition's labels are made once, for all of
// its series.
type kafkaSample struct {
	brokers     []labelSet
	topics      []*labelledTopic[partitions.Partition]
	groups      []*labelledGroup
	groupTopics []*labelledTopic[partitions.GroupPartition]
}

type labelledGroup struct {
	labels  labelSet
	members int // may be unknown
}

// A labelledTopic is a topic of the cluster, or one group's progress in a topic.
type labelledTopic[P partitions.Partition | partitions.GroupPartition] struct {
	labels          labelSet
	partitions      []P
	partitionLabels []labelSet // one for each of partitions
}

func newKafkaSample(cluster partitions.Cluster, groups []partitions.Group) *kafkaSample {
	sample := &kafkaSample{}
	indexes := partitionLabels{}
	for _, b := range cluster.Brokers {
		id := newLabel(labelID, strconv.Itoa(int(b.ID)))
		sample.brokers = append(sample.brokers, labelSet{newLabel(labelAddress, b.Address), id})
	}
	for _, t := range cluster.Topics {
		sample.addTopic(t, indexes)
	}
	names := usedNames{}
	for _, g := range groups {
		sample.addGroup(newLabel(labelGroup, names.claim(g.Name)), g, indexes)
	}
	return sample
}

func (s *kafkaSample) addTopic(t partitions.Topic, indexes partitionLabels) {
	name := newLabel(labelTopic, labelValue(t.Name))
	topic := &labelledTopic[partitions.Partition]{labels: labelSet{name}, partitions: t.Partitions}
	topic.partitionLabels = make([]labelSet, len(t.Partitions))
	for i, p := range t.Partitions {
		topic.partitionLabels[i] = labelSet{indexes.of(p.Index), name}
	}
	s.topics = append(s.topics, topic)
}

func (s *kafkaSample) addGroup(group *dto.LabelPair, g partitions.Group, indexes partitionLabels) {
	s.groups = append(s.groups, &labelledGroup{labels: labelSet{group}, members: g.Members})
	for _, t := range g.Topics {
		name := newLabel(labelTopic, labelValue(t.Name))
		topic := &labelledTopic[partitions.GroupPartition]{labels: labelSet{group, name}, partitions: t.Partitions}
		topic.partitionLabels = make([]labelSet, len(t.Partitions))
		for i, p := range t.Partitions {
			topic.partitionLabels[i] = labelSet{group, indexes.of(p.Index), name}
		}
		s.groupTopics = append(s.groupTopics, topic)
	}
}

func (t *labelledTopic[P]) each(valueOf func(*P) int64, add addSeries) {
	for i := range t.partitions {
		add(t.partitionLabels[i], valueOf(&t.partitions[i]))
	}
}

// sum is unknown if any of its parts is, since a partial sum would look like a recovery.
func (t *labelledTopic[P]) sum(valueOf func(*P) int64) int64 {
	var sum int64
	for i := range t.partitions {
		value := valueOf(&t.partitions[i])
		if value == partitions.Unknown {
			return partitions.Unknown
		}
		sum += value
	}
	return sum
}
