package fetcher

import "slices"

// A Client is the part of a *kgo.Client that shows what has become of fetched records.
// These calls take no lock, as long as they pause nothing.
type Client interface {
	BufferedFetchRecords() int64
	PauseFetchTopics(topics ...string) []string
	PauseFetchPartitions(partitions map[string][]int32) map[string][]int32
}

// A ledger works out which records polls have returned. franz-go's own hook for that
// allocates in each poll, and also reports the records that a pause drops.
//
// The ledger mirrors franz-go's buffer: a queue with at most one answer of each broker,
// which polls empty from the front. Whatever is in the ledger and no longer in the buffer has left
// in one of three ways. The latest poll has returned it, or has dropped it because its partition is paused.
// Or else a seek, a rebalance, a new leader or Close has discarded it, along with the whole buffer.
type ledger struct {
	client  Client
	queue   []*answer // in the order in which they were decoded
	decodes int       // how many answers have been queued
	poll    poll
	polls   int // how many have started
	doubted doubtedPoll
	pauses  pauses
	// takesAll is set if the latest poll has no limit.
	takesAll bool
}

func (l *ledger) enqueue(a *answer) {
	l.decodes++
	a.serial = l.decodes
	a.state = queued
	l.queue = append(l.queue, a)
}

// requeue takes an answer that was late to the buffer. It is taken to be ahead
// of those that were decoded after it, unless the buffer has shown them without it.
func (l *ledger) requeue(late *answer) {
	place := len(l.queue)
	for place > 0 && !l.queue[place-1].seen && l.queue[place-1].serial > late.serial {
		place--
	}
	late.state = queued
	l.queue = slices.Insert(l.queue, place, late)
}

func (l *ledger) total() int64 { return recordsLeft(l.queue) }

func recordsLeft(answers []*answer) (records int64) {
	for _, a := range answers {
		records += a.left
	}
	return records
}

// reconcile accounts for the records that have left the buffer, given how many are in it.
func (l *ledger) reconcile(buffered int64) {
	if len(l.queue) == 0 {
		return
	}
	if buffered == 0 {
		l.emptied(len(l.queue))
		return
	}
	if answers := l.discardedSoFar(buffered); answers > 0 {
		l.emptied(answers)
		return
	}
	l.allowForNewest(buffered)
	if gone := l.total() - buffered; gone > 0 {
		// A discard takes only whole answers, so these went to a poll, even if the latest cannot explain them.
		l.reopenPoll()
		l.pollTook(l.take(gone, gone, nil))
	} else if gone < 0 {
		l.putBackRecent(-gone)
	}
	for _, a := range l.queue {
		a.seen = true
	}
}

// discardedSoFar recognizes a discard that is under way, since franz-go drops one answer after another.
// It returns how many whole answers have left the front of the queue, if the latest poll cannot explain that.
func (l *ledger) discardedSoFar(buffered int64) (answers int) {
	gone := l.total() - buffered
	unexplained := gone
	if newest := l.queue[len(l.queue)-1]; !newest.seen && gone >= newest.left {
		unexplained -= newest.left // it may not be in the buffer yet
	}
	if unexplained <= l.poll.allowance || unexplained <= l.reach() {
		return 0
	}
	for i, a := range l.queue {
		gone -= a.left
		if gone == 0 {
			return i + 1
		}
	}
	return 0
}

// emptied takes a number of answers at the front of the queue that have left the
// buffer. It gives the latest poll what it could take. The rest was discarded.
func (l *ledger) emptied(answers int) {
	gone := recordsLeft(l.queue[:answers])
	if l.poll.ended && gone > 0 {
		l.reopenPoll()
	}
	if l.poll.allowance > 0 {
		l.doubted.before = l.poll
		l.doubted.restarted = l.poll.mayWaitForRevoke
		l.pollTook(l.take(gone, l.poll.allowance, &l.doubted))
	}
	for _, a := range l.queue[:answers] {
		a.state = missing
	}
	l.queue = slices.Delete(l.queue, 0, answers)
}

// allowForNewest deals with an answer that the buffer has not shown before. It may
// not be there yet, or may have another number of records than was estimated.
func (l *ledger) allowForNewest(buffered int64) {
	newest := l.queue[len(l.queue)-1]
	if newest.seen {
		return
	}
	gone := l.total() - buffered
	if gone >= newest.left && gone > l.reach() {
		newest.state = missing
		l.queue = l.queue[:len(l.queue)-1]
		return
	}
	taken, known := l.poll.mustHaveTaken()
	if !known {
		return
	}
	if !l.pauses.isEmpty() {
		return
	}
	for i := range newest.portions {
		if p := &newest.portions[i]; p.estimated {
			correction := min(gone-taken, p.left)
			newest.remove(p, correction)
			p.records -= correction
			if p.partition != nil {
				p.partition.tally.records -= correction
			}
			return
		}
	}
}

// reach returns the most records that the latest poll may yet remove, with those that it drops on its way.
func (l *ledger) reach() (records int64) {
	allowance := l.poll.allowance
	if l.pauses.isEmpty() {
		return allowance
	}
	for _, a := range l.queue {
		for i := a.next; i < len(a.portions) && allowance > 0; i++ {
			p := &a.portions[i]
			if l.pauses.has(p) {
				records += p.left
				continue
			}
			taken := min(p.left, allowance)
			records += taken
			allowance -= taken
		}
	}
	return records
}

// take removes up to gone records from the front of the queue, as a poll with that limit
// would. It returns how many of them the poll returned, and notes those in doubted unless that is nil.
func (l *ledger) take(gone, limit int64, doubted *doubtedPoll) (polled int64) {
	for _, a := range l.queue {
		for ; a.next < len(a.portions); a.next++ {
			if gone == 0 || polled == limit {
				return polled
			}
			p := &a.portions[a.next]
			if p.left <= gone && l.pauses.has(p) {
				gone -= p.left
				a.remove(p, p.left)
				continue
			}
			records := min(p.left, gone, limit-polled)
			a.remove(p, records)
			p.count(records)
			a.recent += records
			if doubted != nil {
				doubted.add(p, records, l.polls)
			}
			gone -= records
			polled += records
			if p.left > 0 {
				return polled
			}
		}
	}
	return polled
}

// putBackRecent takes back records that turn out to be still buffered. It leaves alone those of
// earlier polls, since the buffer can also seem too full for a moment while a poll empties it.
func (l *ledger) putBackRecent(records int64) {
	for _, a := range slices.Backward(l.queue) {
		records -= a.putBack(min(records, a.recent))
	}
}

// moveToFront takes an answer that polls have emptied, and reports whether the queue was in the
// wrong order. Answers that are decoded at the same moment can be buffered in either order, so
// its records may have been counted as another's. The order is nothing to a poll that takes all.
func (l *ledger) moveToFront(a *answer) (moved bool) {
	place := slices.Index(l.queue, a)
	if place <= 0 || a.left == 0 || l.takesAll {
		return false
	}
	var found int64
	for _, ahead := range slices.Backward(l.queue[:place]) {
		found += ahead.putBack(a.left - found)
	}
	l.poll.allowance = min(l.poll.allowance, NoLimit-found) + found
	copy(l.queue[1:], l.queue[:place])
	l.queue[0] = a
	return true
}

// drained takes the proof that polls have emptied the answer.
func (l *ledger) drained(a *answer) {
	if a.state == closed || a.state == decoding {
		return
	}
	if a.left == 0 {
		l.doubted.clear()
		return
	}
	l.reopenPoll()
	var polled int64
	for i := a.next; i < len(a.portions); i++ {
		p := &a.portions[i]
		if !l.pauses.has(p) {
			p.count(p.left)
			polled += p.left
		}
		a.remove(p, p.left)
	}
	// The proof can come before the buffer shows it. If it comes after, it may be about an earlier poll.
	if a.state == queued {
		l.pollTook(polled)
	}
}

// close forgets an answer, of which nothing is in the buffer any more.
func (l *ledger) close(a *answer) {
	if a.state == queued {
		l.queue = slices.DeleteFunc(l.queue, func(other *answer) bool { return other == a })
	}
	a.state = closed
	a.portions = a.portions[:0]
	a.left = 0
	a.next = 0
	a.recent = 0
	a.seen = false
	a.undecoded.Store(0)
}
