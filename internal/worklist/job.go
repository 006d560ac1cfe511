package worklist

import (
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/stacktag"
	"example.com/kmon/internal/timing"
)

// A Job refers to one added record. It can be copied, and stays harmless once it no longer counts.
type Job struct {
	partition *partition
	entry     *entry
	serial    uint64 // differs from the entry's once that has been removed
	offset    int64
	// foldedDone is nil unless the job is folded into another's entry. It keeps the job from being counted twice.
	foldedDone *bool
}

// Topic returns the record's topic. Like Partition and Offset, it needs no lock.
func (j *Job) Topic() string { return j.partition.topic }

// Partition returns the record's partition.
func (j *Job) Partition() int32 { return j.partition.index }

// Offset returns the record's offset.
func (j *Job) Offset() int64 { return j.offset }

// ownEntry returns nil for a job that has finished, no longer counts, or is folded.
func (j *Job) ownEntry() *entry {
	if j.entry.serial != j.serial || j.entry.done || j.foldedDone != nil {
		return nil
	}
	return j.entry
}

// Add takes the records of each partition in the order in which polls have returned them.
func (l *List) Add(r *kgo.Record, now time.Duration) Job {
	p := l.partition(r.Topic, r.Partition)
	before := p.end
	goesBack := r.Offset < p.end.Offset
	if goesBack || !p.hasAdded {
		before = kgo.EpochOffset{Epoch: r.LeaderEpoch, Offset: r.Offset}
	}
	switch {
	case goesBack && l.config.ShareGroup:
		l.deliveredAgain(p, r.Offset, now)
	case goesBack:
		l.wentBack(p, r.Offset, now)
	case p.rewinding && r.Offset >= p.rewoundFrom:
		p.rewinding = false
	}
	if !goesBack || !l.config.ShareGroup {
		p.end = kgo.EpochOffset{Epoch: r.LeaderEpoch, Offset: r.Offset + 1}
	}
	p.hasAdded = true
	p.version++
	l.unfinished++

	if p.newest != nil && l.totals.entries.Load() >= l.config.Limit {
		return l.fold(p, r.Offset, now)
	}
	e := l.appendEntry(p, r.Offset, before, now)
	job := Job{partition: p, entry: e, serial: e.serial, offset: r.Offset}
	if p.startSeen && r.Offset < p.start {
		l.discard(p, e, now)
		return job
	}
	if p.repeated != nil {
		p.resumeAttempts(e, now)
	}
	if r.Offset < p.committed {
		l.checkCommit(p, now)
	}
	return job
}

func (l *List) fold(p *partition, offset int64, now time.Duration) Job {
	p.newest.folded++
	l.folded++
	l.overLimit.note(l.config.FaultTTL, now)
	return Job{partition: p, entry: p.newest, serial: p.newest.serial, offset: offset, foldedDone: new(bool)}
}

// wentBack discards the jobs that will be added again. Those from before the place
// to which the client has gone back will not be, and so still have to finish.
func (l *List) wentBack(p *partition, offset int64, now time.Duration) {
	for p.newest != nil && p.newest.offset >= offset {
		p.rememberFailure(p.newest, now)
		l.discard(p, p.newest, now)
	}
	if p.rewinding && p.rewoundTo < offset {
		l.discardSkipped(p, offset, now)
	}
	p.rewinding = false
	p.committed = 0
	p.start = min(p.start, offset)
}

// discardSkipped is for the records that the client has gone back to, and that have not come again. They
// have been deleted, or the application has left them out. One that is still running has to finish.
func (l *List) discardSkipped(p *partition, offset int64, now time.Duration) {
	for e := p.newest; e != nil && e.offset >= p.rewoundTo; {
		previous := e.previous
		if e.running == 0 {
			l.discard(p, e, now)
		}
		e = previous
	}
	if p.repeated != nil && p.repeated.offset >= p.rewoundTo && p.repeated.offset < offset {
		p.repeated = nil
	}
}

// deliveredAgain lets a share group's record replace its earlier job, which the
// application has released. One that is still running may be hung, and stays.
func (l *List) deliveredAgain(p *partition, offset int64, now time.Duration) {
	for e := p.oldest; e != nil; e = e.next {
		if e.offset == offset && e.running == 0 && e.folded == 0 {
			p.rememberFailure(e, now)
			l.discard(p, e, now)
			return
		}
	}
}

func (p *partition) rememberFailure(e *entry, now time.Duration) {
	if e.errorType != "" && !e.done {
		p.repeated = &repeated{offset: e.offset, attempts: e.attempts, wentBackAt: now}
	}
}

// resumeAttempts gives a record that has been added again the attempts that it had before.
func (p *partition) resumeAttempts(e *entry, now time.Duration) {
	switch {
	case !p.repeated.isRecent(now), e.skips(p.repeated.offset):
		p.repeated = nil
	case e.offset == p.repeated.offset:
		e.attempts = p.repeated.attempts
	}
}

// skips reports whether the offset lies in the gap before the entry's record.
func (e *entry) skips(offset int64) bool { return e.before.Offset <= offset && offset < e.offset }

func (r *repeated) isRecent(now time.Duration) bool {
	return r != nil && now-r.wentBackAt < timing.FailureTTL
}

// Began takes the start of an attempt. If that is the job's first, it returns how long the job has waited.
func (l *List) Began(j *Job, tag stacktag.Tag, now time.Duration) (waited time.Duration, first bool) {
	e := j.ownEntry()
	if e == nil {
		return 0, false
	}
	if e.count == 0 {
		e.firstAt = now
	}
	first = !e.started
	e.started = true
	e.count++
	if e.running == 0 {
		e.runningSince = now
		e.tag = tag
	}
	e.running++
	return now - e.addedAt, first
}

// Failed takes the end of an attempt that has left the job unfinished.
func (l *List) Failed(j *Job, tag stacktag.Tag, errorType string, now time.Duration) {
	e := j.ownEntry()
	if e == nil {
		return
	}
	e.running--
	e.errorType = errorType
	// An attempt that overlaps this one may have another tag, and this one's will be reused.
	if tag == e.tag {
		e.runningSince = now
		e.tag = stacktag.None
	}
}

// Finish takes a job that has succeeded or been given up. It may be called more than once.
func (l *List) Finish(j *Job, now time.Duration) {
	e := j.entry
	switch {
	case j.ownEntry() != nil:
		e.done = true
	case e.serial == j.serial && j.foldedDone != nil && !*j.foldedDone:
		*j.foldedDone = true
		e.folded--
		l.folded--
	default:
		l.obsoleteFinished(j)
		return
	}
	l.unfinished--
	l.progress.add(e.serial)
	p := j.partition
	if p.repeated != nil && p.repeated.offset == j.offset {
		p.repeated = nil
	}
	if e.done && e.folded == 0 {
		l.remove(p, e, now)
	}
}

// obsoleteFinished counts a job that no longer holds up a commit as progress, since the
// application may work through many of them before it comes to the next that does.
func (l *List) obsoleteFinished(j *Job) {
	p := j.partition
	if j.serial <= p.discardedTo && j.serial != p.lastObsolete {
		p.lastObsolete = j.serial
		l.progress.add(j.serial)
	}
}
