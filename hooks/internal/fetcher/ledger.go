package fetcher

import (
	"slices"
	"sync/atomic"
)

// A Client shows what has become of fetched records. These calls take no lock, as long as they pause nothing.
type Client interface {
	BufferedFetchRecords() int64
	PauseFetchTopics(topics ...string) []string
	PauseFetchPartitions(partitions map[string][]int32) map[string][]int32
	// PausesChanged reports whether something may have been paused or resumed since the last call.
	PausesChanged() bool
	// Run numbers the stretches of fetching between two discards of the buffer. The number changes
	// before the first record is discarded. It is NoRun if a discard could come without a change.
	Run() int
}

// NoRun is the number of no run.
const NoRun = 0

// A ledger works out which records polls have returned. franz-go's own hook for that
// allocates in each poll, and also reports the records that a pause drops.
//
// The ledger mirrors franz-go's buffer: a queue with at most one answer of each broker, which polls
// empty from the front. While a run lasts, whatever leaves the buffer has been returned by a poll, or dropped
// by one because its partition is paused. Then a seek, a rebalance, a new leader or Close discards the rest.
type ledger struct {
	client   Client
	entering []*answer
	queue    []*answer
	serials  atomic.Int64 // the last that an answer was given
	poll     poll
	polls    int // how many have started
	doubted  doubtedPoll
	pauses   pauses
}

// expect takes an answer that is decoded.
func (l *ledger) expect(a *answer) {
	a.state = entering
	l.entering = append(l.entering, a)
}

// admit queues the answers that may have entered the buffer.
func (l *ledger) admit() {
	waiting := l.entering[:0]
	for _, a := range l.entering {
		if a.serial.Load() == 0 {
			waiting = append(waiting, a)
			continue
		}
		l.enqueue(a)
	}
	l.entering = waiting
}

// enqueue puts an answer ahead of those with later serial numbers, unless the buffer has shown them without it.
func (l *ledger) enqueue(a *answer) {
	place := len(l.queue)
	for place > 0 && !l.queue[place-1].seen && l.queue[place-1].serial.Load() > a.serial.Load() {
		place--
	}
	a.state = queued
	l.queue = slices.Insert(l.queue, place, a)
}

// close forgets an answer, of which nothing is in the buffer any more.
func (l *ledger) close(a *answer) {
	isIt := func(other *answer) bool { return other == a }
	l.queue = slices.DeleteFunc(l.queue, isIt)
	l.entering = slices.DeleteFunc(l.entering, isIt)
	a.reset()
}

func (l *ledger) total() (records int64) {
	for _, a := range l.queue {
		records += a.left
	}
	return records
}

func (l *ledger) unseen() (records int64) {
	for _, a := range l.queue {
		if !a.seen {
			records += a.left
		}
	}
	return records
}

// reach returns the most records that the latest poll may yet remove, with those that it drops on its way.
func (l *ledger) reach() (records int64) {
	allowance := max(l.poll.allowance, l.doubted.before.limit)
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
			if doubted != nil {
				doubted.add(a, p, records, l.polls)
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

// putBack takes back the latest records that were counted of some answers, and returns how many it found.
func putBack(answers []*answer, records int64) (found int64) {
	for _, a := range slices.Backward(answers) {
		found += a.putBack(records - found)
	}
	return found
}
