package loops

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Store stands for a database that holds a group's offsets. Its zero value is empty.
type Store struct {
	mu   sync.Mutex
	next map[topicPartition]int64
}

func (s *Store) save(records []*kgo.Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = map[topicPartition]int64{}
	}
	for _, r := range records {
		s.next[partitionOf(r)] = max(s.next[partitionOf(r)], r.Offset+1)
	}
}

func (s *Store) adjust(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for topic, partitions := range offsets {
		for partition := range partitions {
			if next, ok := s.next[topicPartition{topic, partition}]; ok {
				partitions[partition] = kgo.NewOffset().At(next)
			}
		}
	}
	return offsets, nil
}
