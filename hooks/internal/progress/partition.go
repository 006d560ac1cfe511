package progress

// A Partition is how far one partition's records have gone through the
// application. The fetcher keeps one for each partition that it follows. Its
// offsets never point past a transaction marker, so they compare exactly with
// marks and commits.
type Partition struct {
	// The last Fetch answer that the application has taken whole had the records in [from, to).
	from int64
	to   int64
	// commitSent is the highest offset that was sent in a commit, whatever the answer.
	commitSent int64
	sampled    *sampledOffsets // nil until the member's work is first sampled
}

// sampledOffsets is what franz-go last told of a partition. Its offsets never fall.
type sampledOffsets struct {
	polled       int64 // polls have returned the records below it
	polledBefore int64 // the same, without the latest poll
	marked       int64
	done         int64 // marked, committed, or finished as a job

	polledAtStall int64 // what polled was when the member's present stall began
	awaited       bool  // that stall is about giving this partition up
}

// StartAt forgets everything, for a first fetch or a seek.
func (p *Partition) StartAt(offset int64) {
	*p = Partition{from: offset, to: offset, commitSent: offset}
}

// AnswerTaken notes that the application has taken a whole Fetch answer, which ended before that offset.
func (p *Partition) AnswerTaken(to int64) {
	p.from = p.to
	p.to = to
}

// TakenAnswerStart returns the first offset of the last answer that was taken whole.
func (p *Partition) TakenAnswerStart() int64 { return p.from }

// CommitSent takes the offset in a commit, and reports whether it is the highest so far.
func (p *Partition) CommitSent(offset int64) bool {
	if offset <= p.commitSent {
		return false
	}
	p.commitSent = offset
	return true
}

// answerStart returns where the Fetch answer began that has the record before offset.
func (p *Partition) answerStart(offset int64) int64 {
	if offset > p.to {
		return p.to
	}
	return p.from
}

// sample takes the partition's offsets, which are 0 if franz-go gave none.
// Greedy commits follow the polls, and so say nothing of the work.
func (p *Partition) sample(polled, marked, finished int64, newPoll, greedy bool) Change {
	if p.sampled == nil {
		p.sampled = &sampledOffsets{polled: p.from, done: p.from}
	}
	s := p.sampled
	before := *s
	if newPoll {
		s.polledBefore = s.polled
	}
	s.polled = max(s.polled, polled, p.to, p.commitSent)
	s.marked = max(s.marked, marked)
	s.done = max(s.done, marked, finished)
	if !greedy {
		s.done = max(s.done, p.commitSent)
	}

	answerStart := p.answerStart(s.polled)
	pollStart := max(answerStart, s.polledBefore)
	change := Change{
		Polled:     s.polled > before.polled,
		Advanced:   s.done > before.done,
		hasMarks:   s.marked > 0,
		marksLag:   s.done < answerStart,
		finished:   max(s.done-max(pollStart, before.done), 0),
		unfinished: max(s.polled-max(pollStart, s.done), 0),
		unreported: max(s.polled-s.done, 0),
	}
	change.midPoll = change.finished > 0 && change.unfinished > 0
	return change
}

// The methods below let a stalled member note what it may be waiting for. They
// may be called only after PartitionSampled, and StartAt forgets what they noted.

// StallBegan notes which records had been polled when the member's stall began.
func (p *Partition) StallBegan() { p.sampled.polledAtStall = p.sampled.polled }

// QueuedBeforeStall reports whether some of those records are still unfinished.
func (p *Partition) QueuedBeforeStall() bool { return p.sampled.done < p.sampled.polledAtStall }

// SetAwaited notes whether the stall is about giving this partition up.
func (p *Partition) SetAwaited(awaited bool) { p.sampled.awaited = awaited }

// Awaited returns what SetAwaited was last given.
func (p *Partition) Awaited() bool { return p.sampled.awaited }

// A View is the fetcher's account of one partition, for the membership.
type View struct {
	*Partition       // nil if the fetcher does not follow the partition
	Fetched    bool  // a Fetch has asked for it
	ArrivedTo  int64 // the offset after the last batch that arrived
	Committed  int64 // the last that the coordinator has accepted or given; negative if there is none
}
