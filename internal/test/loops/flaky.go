package loops

import (
	"errors"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var errFlaky = errors.New("the record failed, and will succeed later")

// A Flaky makes a record fail a few times now and then, as a healthy handler's records do.
type Flaky struct {
	// Every is the least time between two such records, and Times is how often each fails.
	Every time.Duration
	Times int

	mu        sync.Mutex // guards the fields below
	chosenAt  time.Time
	partition topicPartition
	offset    int64
	left      int // failures still to come for the chosen record
	failures  int
}

// Handle returns an error if this attempt at the record is to fail.
func (f *Flaky) Handle(r *kgo.Record) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.chosenAt) >= f.Every {
		f.chosenAt = time.Now()
		f.partition = partitionOf(r)
		f.offset = r.Offset
		f.left = f.Times
	}
	chosen := f.partition == partitionOf(r) && f.offset == r.Offset
	if !chosen || f.left == 0 {
		return nil
	}
	f.left--
	f.failures++
	return errFlaky
}

// Failures returns how many attempts have failed.
func (f *Flaky) Failures() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.failures
}
