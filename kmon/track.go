package kmon

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/bridge/tracking"
	"example.com/kmon/internal/jobs"
)

// A JobTracker follows one client's records through the application, whatever loop or pool
// works on them. It says what is safe to commit, times the work, and lets the Monitor name the
// record that is stuck. It starts no goroutine, commits nothing and sets no callback.
//
// It is safe for concurrent use, and goes on working after the Monitor has closed.
type JobTracker struct{ tracker *jobs.Tracker }

// Track returns a tracker for one of the Monitor's open clients. All that it returns for
// one client share their jobs.
func (m *Monitor) Track(cl *kgo.Client) (*JobTracker, error) {
	if m.closed() {
		return nil, ErrClosed
	}
	if cl == nil {
		return nil, errors.New("kmon: Track: the client is nil")
	}
	for _, c := range tracking.Read(m.tracker) {
		if c.Client == cl {
			return &JobTracker{c.Track(m.log)}, nil
		}
	}
	return nil, errors.New("kmon: Track: the client is closed, or was not built by this Monitor's NewClient or from its Wrap")
}

// Add starts to follow a record, which stays unfinished until its Job's Do succeeds or its
// Drop is called. Add each partition's records in the order in which polls return them,
// before you hand them to a worker. A record that is left out counts as finished once a
// later one is. Add keeps nothing of the record but its place, and ignores nil.
//
// An offset that is not above the partition's last means that the client has gone back. The
// jobs from that offset on then no longer count, since their records will be added again.
func (t *JobTracker) Add(record *kgo.Record) (job Job) {
	if record != nil {
		t.tracker.Add(record, &job.job)
	}
	return job
}

// DoBatch is like [Job.Do] for work on several records at once. They all finish if work
// returns nil, and none of them does otherwise. It does not call work if a job is not from
// this tracker.
func (t *JobTracker) DoBatch(batch []Job, work func() error) error {
	for i := range batch {
		if batch[i].job.Tracker() != t.tracker {
			return fmt.Errorf("kmon: DoBatch: job %d is not from this tracker's Add", i)
		}
	}
	if len(batch) == 0 {
		return work()
	}
	// The jobs are copied, because work may change the caller's slice. A small batch fits on the stack.
	const smallBatch = 16
	own := slices.Grow(make([]jobs.Job, 0, smallBatch), len(batch))
	for i := range batch {
		own = append(own, batch[i].job)
	}
	return own[0].Do(own[1:], work)
}

// Finished returns, for each partition, the offset below which all added records are finished,
// with its leader epoch. Pass it to the client's MarkCommitOffsets or CommitOffsetsSync.
//
// It includes the partitions that are being revoked until OnPartitionsRevoked returns. It leaves
// out those that the member has given up, and one that it has regained or gone back in until
// the records from its new position are added. In a share group it is empty.
func (t *JobTracker) Finished() map[string]map[int32]kgo.EpochOffset { return t.tracker.Finished() }

// A Job is one record's place in a [JobTracker]. It is a small value that may be copied, and
// used on any goroutine. The zero Job follows nothing.
type Job struct{ job jobs.Job }

// Do calls work on this goroutine, and returns its error. If that is nil, the record is
// finished. Otherwise call Do again, or Drop. A panic in work is logged with the record's
// topic, partition and offset, and then goes on unchanged.
//
// Do calls work even if the job is already finished, or its partition has been lost.
func (j Job) Do(work func() error) error {
	if j.job.Tracker() == nil {
		return work()
	}
	return j.job.Do(nil, work)
}

// Drop gives the record up, which finishes it, so that a commit may pass it. It does
// nothing if the job is already finished.
func (j Job) Drop() {
	if j.job.Tracker() != nil {
		j.job.Drop()
	}
}
