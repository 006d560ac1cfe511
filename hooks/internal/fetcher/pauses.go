package fetcher

import "slices"

// pauses is what was paused when a poll last came to the buffer.
type pauses struct {
	outdated   bool
	topics     []string           // sorted
	partitions map[string][]int32 // each sorted
}

func (s *pauses) isOutdated(client Client) bool {
	s.outdated = s.outdated || client.PausesChanged()
	return s.outdated
}

func (s *pauses) sample(client Client) {
	if !s.isOutdated(client) {
		return
	}
	s.outdated = false
	s.topics = client.PauseFetchTopics()
	s.partitions = client.PauseFetchPartitions(nil)
	slices.Sort(s.topics)
	for _, indexes := range s.partitions {
		slices.Sort(indexes)
	}
}

func (s *pauses) isEmpty() bool { return len(s.topics) == 0 && len(s.partitions) == 0 }

func (s *pauses) has(p *portion) bool { return !s.isEmpty() && s.lists(p.topic.key, p.index) }

func (s *pauses) lists(topic string, index int32) bool {
	_, wholeTopic := slices.BinarySearch(s.topics, topic)
	_, partition := slices.BinarySearch(s.partitions[topic], index)
	return wholeTopic || partition
}
