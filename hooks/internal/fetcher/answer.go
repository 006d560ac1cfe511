package fetcher

import "sync/atomic"

// An answerState tells where the records of a broker's last answer are.
type answerState uint8

const (
	closed   answerState = iota // nothing more can become of them
	decoding                    // they have arrived, and franz-go is reading them
	entering                    // they are decoded, and not known to be in the buffer
	queued                      // they are in the buffer, or polls have taken them
)

// An answer is the records of a broker's last answer. Its memory is used again for the next.
type answer struct {
	state    answerState
	run      int // the one in which it was asked for
	portions []portion
	left     int64 // the sum over the portions
	next     int   // the portions before this one have nothing left
	// seen is set once the buffer has been seen to hold the answer. franz-go adds it a moment after decoding it.
	seen bool
	// mayBeLate is set if the latest poll may have returned before the answer was decoded.
	mayBeLate bool

	// These two are used without the caller's lock.
	batches batchCount
	serial  atomic.Int64 // its place in the order of entering the buffer; 0 until it is about to
}

// A batchCount finds the last batch that franz-go decodes of an answer. It does so without an
// atomic write for each, which would cost a twentieth of the time of a batch with one record.
type batchCount struct {
	arrived atomic.Int64 // of a new answer, until its first is decoded
	// left belongs to the goroutine that decodes. franz-go has only one at a time for each broker.
	left int64
}

func (c *batchCount) decoded() (wasLast bool) {
	if c.arrived.Load() != 0 {
		c.left = c.arrived.Swap(0)
	}
	c.left--
	return c.left == 0
}

// A portion is one partition's records in an answer.
type portion struct {
	topic     *topic
	partition *partition // nil if it is not followed
	left      int64      // still in the buffer
	polled    int64
	index     int32
	estimated bool // the batches' headers did not tell the exact number
}

func (a *answer) add(p portion) {
	a.portions = append(a.portions, p)
	a.left += p.left
}

func (a *answer) reset() {
	a.state = closed
	a.portions = a.portions[:0]
	a.left = 0
	a.next = 0
	a.seen = false
	a.mayBeLate = false
	a.serial.Store(0)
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
	return found
}

// correctEstimate takes the proof that the answer has that many records fewer than was estimated.
func (a *answer) correctEstimate(surplus int64) {
	for i := range a.portions {
		p := &a.portions[i]
		if !p.estimated {
			continue
		}
		correction := min(surplus, p.left)
		a.remove(p, correction)
		if p.partition != nil {
			p.partition.tally.records -= correction
		}
		return
	}
}
