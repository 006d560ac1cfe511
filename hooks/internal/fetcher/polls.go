package fetcher

import (
	"context"
	"errors"
	"math"
)

// NoLimit is the limit of a poll that takes all buffered records.
const NoLimit = math.MaxInt64

// A Poll is a call of PollFetches or PollRecords, as it starts.
type Poll struct {
	Context context.Context // nil if the poll does not wait
	Limit   int64           // 0 if it is not known
	// BehindRebalance is set if franz-go may hold the poll back until a rebalance has discarded the buffer.
	BehindRebalance bool
}

func (p Poll) contextHasEnded() bool { return p.Context != nil && p.Context.Err() != nil }

// A poll is the state of the latest poll. It takes records once: at its start
// if some are buffered, and otherwise when the first arrive.
type poll struct {
	limit     int64           // 0 once it has taken records
	allowance int64           // how many records it may yet turn out to have taken
	context   context.Context // nil once it has taken records
	waits     bool            // it found the buffer empty, and has taken nothing since
	ended     bool            // the next poll has started
	// mayWaitForDiscard is set if a discard could come before the poll gets its turn.
	// An empty buffer then proves little.
	mayWaitForDiscard bool
	passedOver        bool // the last tick found records that it had not taken
}

func (p *poll) cannotWait() bool { return p.context == nil || p.context.Err() != nil }

func (p *poll) ranOutOfTime() bool {
	return p.context != nil && errors.Is(p.context.Err(), context.DeadlineExceeded)
}

// mustHaveTaken returns how many records the poll has taken, given that some are still buffered.
func (p *poll) mustHaveTaken() (records int64, known bool) {
	tookItsLimit := p.ended && p.waits && p.allowance != NoLimit
	return p.allowance, p.allowance == 0 || tookItsLimit
}

// PollStarted takes a poll before it has touched the buffer, and returns how many records are buffered.
func (f *Fetcher) PollStarted(started Poll) (buffered int64) {
	l := &f.ledger
	l.poll.ended = true
	buffered = l.reconcile()
	l.doubted.settle()
	l.polls++
	l.poll = poll{}
	if buffered > 0 && !f.config.ShareGroup && started.contextHasEnded() {
		return buffered // only a share member takes records with a context that has ended
	}
	l.poll = poll{limit: started.Limit, allowance: started.Limit, context: started.Context, waits: buffered == 0}
	runHasEnded := l.isDiscarding() && l.queue[0].run != NoRun
	l.poll.mayWaitForDiscard = started.BehindRebalance || runHasEnded
	l.pauses.sample(l.client)
	return buffered
}

// pollTook takes records that a poll has returned. The buffer may have been counted in the
// middle of the poll, so it can go on to take what was there before, but nothing that comes later.
func (l *ledger) pollTook(records int64) {
	if records == 0 {
		return
	}
	inReach := l.total() - l.unseen()
	l.poll = poll{allowance: min(max(l.poll.allowance-records, 0), inReach)}
}

// offer tells a waiting poll of records that are about to be buffered.
func (l *ledger) offer(revokeDue bool) {
	if l.doubted.before.cannotWait() {
		l.doubted.settle()
	}
	isOpen := l.poll.limit > 0 || len(l.doubted.credits) > 0
	if !isOpen || l.total() > 0 {
		return
	}
	if l.poll.limit > 0 && l.poll.cannotWait() {
		l.poll = poll{}
		return
	}
	l.poll.waits = true // whatever it found at its start was paused or discarded
	l.poll.mayWaitForDiscard = revokeDue
	l.pauses.sample(l.client)
}

// Tick is called once a period. It ends a poll that has left records in the buffer
// for that long, since that has returned with only an error.
func (f *Fetcher) Tick() {
	l := &f.ledger
	if l.reconcile() == 0 {
		return
	}
	if l.poll.passedOver {
		l.poll = poll{}
	}
	l.poll.passedOver = true
}
