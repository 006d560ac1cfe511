package fetcher

import "sync/atomic"

// An answerState tells where the records of a broker's last answer are.
type answerState uint8

const (
	closed   answerState = iota // nothing more can become of them
	decoding                    // they have arrived, and are not yet in the buffer
	queued
	// missing records left the buffer while no poll could take them. As a rule they were
	// discarded, but the broker's next request can still prove that they were polled.
	missing
)

// An answer is the records of a broker's last answer. Its memory is used again for the next.
type answer struct {
	state    answerState
	serial   int // its place in the order of decoding
	portions []portion
	left     int64 // the sum over the portions
	next     int   // the portions before this one have nothing left
	recent   int64 // the records that were counted since the latest poll started
	// seen is set once the buffer is known to have held the answer. franz-go adds it a moment after decoding it.
	seen bool

	undecoded atomic.Int64 // batches; it is counted down without the caller's lock
}

// A portion is one partition's records in an answer.
type portion struct {
	topic     *topic
	partition *partition // nil if it is not followed
	records   int64      // that arrived
	left      int64      // still in the buffer
	polled    int64
	index     int32
	estimated bool // the batches' headers did not tell the exact number
}

func (a *answer) add(p portion) {
	p.left = p.records
	a.portions = append(a.portions, p)
	a.left += p.left
}

// restore takes back all that was concluded about the answer.
func (a *answer) restore() {
	for i := range a.portions {
		p := &a.portions[i]
		p.count(-p.polled)
		a.remove(p, p.left-p.records)
	}
	a.next = 0
	a.recent = 0
}

// remove takes records of the portion out of the ledger. A negative number puts them back.
func (a *answer) remove(p *portion, records int64) {
	p.left -= records
	a.left -= records
}

// count notes that polls have returned some of the portion's records. A negative number takes that back.
func (p *portion) count(records int64) {
	p.polled += records
	p.topic.polled += records
	if p.partition != nil {
		p.partition.tally.polled += records
	}
}

// putBack takes back the latest records that were counted of the answer, and returns how many it found.
func (a *answer) putBack(records int64) (found int64) {
	for i := min(a.next, len(a.portions)-1); i >= 0 && found < records; i-- {
		p := &a.portions[i]
		back := min(p.polled, records-found)
		a.remove(p, -back)
		p.count(-back)
		a.next = i
		found += back
	}
	a.recent = max(a.recent-found, 0)
	return found
}
