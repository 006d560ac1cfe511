package worklist

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/stacktag"
)

// A partition has its unfinished jobs in the order in which they were added. A job
// leaves as soon as it finishes, so that one stuck record does not keep all the later ones.
type partition struct {
	partitionID
	oldest, newest *entry
	// oldestSince is when oldest became so, or was last seen to be waiting its turn.
	oldestSince time.Duration

	// end follows the last record that was added, and has that record's epoch. It outlasts an ownership.
	end kgo.EpochOffset
	// hasAdded is set if a record has been added since the jobs were last forgotten.
	hasAdded     bool
	latestSerial uint64 // of the last entry that was added
	// version changes with each added record, and each change of ownership or position.
	version  uint64
	repeated *repeated // nil unless the client has lately gone back over a failing record

	discardedTo  uint64 // the highest serial number of a job that has ceased to count
	lastObsolete uint64 // the serial number of the last such job to finish

	position
	commit
}

// An entry is one unfinished job.
type entry struct {
	previous, next *entry
	serial         uint64 // 0 once it has left its partition
	offset         int64
	// before is what can be committed once all earlier jobs have finished. Its epoch is that of a
	// record at or just before its offset, since any other can look like a truncation to the next owner.
	before  kgo.EpochOffset
	addedAt time.Duration
	attempts

	runningSince time.Duration // when the oldest of the attempts under way began, or a later time
	running      int32         // attempts that are under way
	tag          stacktag.Tag  // of the oldest of those, or None if that is not known
	started      bool          // this job has had an attempt, and not only an earlier job of the same record

	// Past the limit, later jobs are only counted in the newest entry. It then stays
	// until they have finished too, and done says that its own job has.
	folded int32
	done   bool
}

// attempts describes the calls that have been made for one record.
type attempts struct {
	count     int32
	firstAt   time.Duration
	errorType string // of the last that failed, or empty if none has
}

// repeated is a failing record that the application retries by seeking back or by aborting.
// Each time it becomes a new job, which would otherwise never look stuck.
type repeated struct {
	offset int64
	attempts
	wentBackAt time.Duration
}

func (l *List) appendEntry(p *partition, offset int64, before kgo.EpochOffset, now time.Duration) *entry {
	l.totals.entries.Add(1)
	e := l.spare.Get().(*entry)
	e.previous = p.newest
	e.serial = l.totals.added.Add(1)
	e.offset = offset
	e.before = before
	e.addedAt = now
	if p.newest == nil {
		p.oldest = e
		p.oldestSince = now
	} else {
		p.newest.next = e
	}
	p.newest = e
	p.latestSerial = e.serial
	return e
}

func (l *List) remove(p *partition, e *entry, now time.Duration) {
	if e.previous == nil {
		p.oldest = e.next
		p.oldestSince = now
	} else {
		e.previous.next = e.next
	}
	if e.next == nil {
		p.newest = e.previous
	} else {
		e.next.previous = e.previous
	}
	l.totals.entries.Add(-1)
	*e = entry{}
	l.spare.Put(e)
}

// discard removes an entry whose jobs no longer count. Finishing them then changes nothing.
func (l *List) discard(p *partition, e *entry, now time.Duration) {
	p.discardedTo = max(p.discardedTo, e.serial)
	l.folded -= int64(e.folded)
	l.unfinished -= int64(e.folded)
	if !e.done {
		l.unfinished--
	}
	l.remove(p, e, now)
}

// finished returns the offset below which all the jobs have finished. It needs hasAdded.
func (p *partition) finished() kgo.EpochOffset {
	if p.oldest != nil {
		return p.oldest.before
	}
	return p.end
}

// oldestSerial returns the serial number of the job that finished depends on.
func (p *partition) oldestSerial() uint64 {
	if p.oldest != nil {
		return p.oldest.serial
	}
	return p.latestSerial
}

// oldestKnown returns the oldest unfinished job. It is nil if there is none, or if that is a folded one.
func (p *partition) oldestKnown() *entry {
	if p.oldest == nil || p.oldest.done {
		return nil
	}
	return p.oldest
}

// waitsItsTurn reports whether the oldest job has not started, while the
// application is still finishing jobs that it was given earlier.
func (p *partition) waitsItsTurn(progress Progress) bool {
	notStarted := p.oldest != nil && !p.oldest.started
	return notStarted && progress.Made() && progress.lowestSerial < p.oldest.serial
}
