package hooks

import (
	"cmp"
	"time"

	"example.com/kmon/internal/causes"
)

// sender is the state of producing as a whole.
type sender struct {
	promises promises
	inFlight int64

	buffered, bufferedBytes int64
	// era counts the times that the buffer was seen empty. Whatever a partition
	// waited for in an earlier era has ended, one way or another.
	era          int
	busySince    time.Time // the buffer has not been seen empty
	fullSince    time.Time
	backlogSince time.Time // each sample has found records from the one before

	begun     int64 // promises, at the last look
	promiseAt time.Time
	finished  bool // the last promise is known to have returned

	// The promises will reach owed once those of the last answer have begun. They
	// stood at owedFrom when, at owedAt, an answer first found them there.
	owed, owedFrom int64
	owedAt         time.Time
	settledAt      time.Time
	settledRecords int64

	excusedAt time.Time // the network last explained why nothing moves
	blockedAt time.Time // the last promise was last taken to be blocked
	// awakeSince is when the present wait began, moved on by any suspension since.
	awakeSince time.Time
}

func (s *sender) waits(out *outbound) bool {
	return out != nil && !out.since.IsZero() && out.era == s.era
}

func (s *sender) settled(records, batches int64, now time.Time) {
	begun := s.promises.begun()
	moving := begun != s.owedFrom || begun >= s.owed
	if moving {
		s.owedFrom = begun
		s.owedAt = now
	}
	s.settledRecords += records
	s.owed = begun + s.promises.expect(records, batches, moving)
	s.settledAt = now
}

// stillSince returns since when the buffer has held records and none has moved.
func (s *sender) stillSince() time.Time { return latest(s.busySince, s.promiseAt, s.settledAt) }

// postpone keeps a time in which the process did not run from counting against it.
func (s *sender) postpone(suspended time.Duration, now time.Time) {
	since := latest(s.stillSince(), s.excusedAt)
	if s.begun < s.owed {
		since = latest(s.promiseAt, s.owedAt)
	}
	s.awakeSince = earliest(latest(since, s.awakeSince).Add(suspended), now)
}

func (c *client) lookAtSender(now time.Time) {
	s := &c.sender
	if begun := s.promises.begun(); begun != s.begun {
		if !c.sight.seesProduce() {
			s.settledRecords += begun - s.begun
		}
		s.begun = begun
		s.promiseAt = now
		s.finished = false
	}
	s.buffered = c.kgo.BufferedProduceRecords()
	s.bufferedBytes = c.kgo.BufferedProduceBytes()
	if s.buffered == 0 {
		s.era++
		s.finished = true
		s.owed = 0
		s.backlogSince = time.Time{}
	}
	above := func(used, limit int64) bool { return limit > 0 && float64(used) > 0.9*float64(limit) }
	holdSince(&s.busySince, s.buffered > 0, now)
	holdSince(&s.fullSince, above(s.buffered, c.settings.MaxBufferedRecords) || above(s.bufferedBytes, c.settings.MaxBufferedBytes), now)
}

func (c *client) tickSender(now time.Time) {
	if !c.running.Load() {
		return
	}
	s := &c.sender
	period := c.tracker.period()
	s.promises.checkPace()
	holdSince(&s.backlogSince, s.promises.sample(c.kgo.BufferedProduceRecords), now.Add(-period))
	if s.buffered > 0 && now.Sub(s.stillSince()) >= period {
		c.senderFacts(now) // for excusedAt
	}
	c.tickRejects(now)
}

func (c *client) senderFacts(now time.Time) Sender {
	s := &c.sender
	f := Sender{
		State:              Idle,
		BufferedRecords:    s.buffered,
		MaxBufferedRecords: c.settings.MaxBufferedRecords,
		BufferedBytes:      s.bufferedBytes,
		MaxBufferedBytes:   c.settings.MaxBufferedBytes,
		SettledRecords:     s.settledRecords,
		ThrottledUntil:     c.throttledUntil(),
		FullSince:          s.fullSince,
		Rejected:           c.rejections(now),
		Transaction:        c.txn.failure(c.tracker.grace, now),
	}
	if c.sight.seesProduce() {
		f.InFlight = new(s.inFlight)
	}
	if s.buffered == 0 {
		return f
	}

	f.PendingSince = s.stillSince()
	if c.sight.seesProduce() {
		c.judgeSender(&f, now)
	} else {
		c.judgeSenderBlind(&f, now)
	}
	if len(f.Stalled) > 0 || !f.BlockedSince.IsZero() {
		f.State = Stuck
	}
	return f
}

// judgeSender tells a stalled broker from a blocked promise. Blaming the process
// can get it restarted, so that is done only when the network explains nothing.
func (c *client) judgeSender(f *Sender, now time.Time) {
	s := &c.sender
	past := func(since time.Time) bool { return now.Sub(since) >= c.tracker.grace }
	f.State = Waiting
	if s.inFlight > 0 {
		f.State = Active
	}

	var stalled failures
	var placed bool
	for w := range c.waits(now) {
		placed = true
		f.PendingSince = earliest(f.PendingSince, w.since)
		if past(w.graceFrom) {
			stalled.add(w.topic, w.partition, w.broker, w.cause, w.graceFrom)
		}
	}
	f.Stalled = stalled.sorted()

	hindrance := c.hindrance(now)
	if s.blockedAt.After(s.stillSince()) && !c.requests.setback.keepsFailing(c.tracker.grace, now) {
		hindrance = "" // one slow request does not explain a promise that is known to be blocked
	}
	if placed || hindrance != "" || s.inFlight > 0 {
		s.excusedAt = now
	}
	still := c.graceForAll()
	unexplained := latest(still, s.excusedAt, s.awakeSince)

	switch {
	case s.begun < s.owed:
		if since := latest(s.promiseAt, s.owedAt, s.awakeSince); past(since) {
			f.BlockedSince = since
		}
	case len(f.Stalled) > 0:
	case c.settings.ManualFlushing:
		// Records wait by design, and a Flush shows only by what it runs into.
		if setback := &c.requests.setback; !placed && past(still) && setback.keepsFailing(c.tracker.grace, now) {
			f.Stalled = []Failure{{Cause: setback.cause, Since: latest(still, setback.first)}}
		}
	case hindrance != "" && !placed && past(still):
		f.Stalled = []Failure{{Cause: hindrance, Since: still}}
	case !past(unexplained):
	case s.begun > 0 && !s.finished:
		f.BlockedSince = unexplained
		s.blockedAt = now
	default:
		f.Stalled = []Failure{{Cause: causes.NotSent, Since: unexplained}}
	}
}

// judgeSenderBlind has only the buffer and the promises to go by.
func (c *client) judgeSenderBlind(f *Sender, now time.Time) {
	still := c.graceForAll()
	backlog := c.sender.backlogSince
	switch {
	case backlog.IsZero() || now.Sub(backlog) < c.settings.Linger+c.tracker.grace:
		f.State = Active
	case c.settings.ManualFlushing || now.Sub(still) < c.tracker.grace:
		f.State = Unknown // one partition may be stuck while the others flow
	default:
		f.Stalled = []Failure{{Cause: cmp.Or(c.hindrance(now), c.produceFailure(still), causes.Unknown), Since: still}}
	}
}

// produceFailure returns why the last Produce since then got no answer, or "".
func (c *client) produceFailure(since time.Time) (cause string) {
	for _, b := range c.requests.brokers {
		if b.produceFailedAt.After(since) {
			cause = b.produceCause
			since = b.produceFailedAt
		}
	}
	return cause
}

// graceForAll returns when grace begins for a sender in which nothing moves.
func (c *client) graceForAll() time.Time {
	return latest(c.sender.stillSince().Add(c.settings.Linger), c.throttledUntil())
}

func (c *client) throttledUntil() (until time.Time) {
	for _, b := range c.requests.brokers {
		until = latest(until, b.throttledUntil)
	}
	return until
}
