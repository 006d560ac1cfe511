package fetcher

import "slices"

// This file compares the ledger with the buffer. The count of buffered records leaves two things open. An answer that it
// has never shown may have been polled, or may be about to enter. And no count shows the last poll before a discard.

// reconcile accounts for the records that have left the buffer, and returns how many are in it.
func (l *ledger) reconcile() (buffered int64) {
	buffered = l.readBuffer()
	l.account(buffered)
	return buffered
}

// reconcileIfClear concludes nothing if all that the buffer lacks could be about to enter it.
// It is for moments that a poll has had no part in, when a later look will tell more.
func (l *ledger) reconcileIfClear() (wasClear bool) {
	buffered := l.readBuffer()
	if !l.isDiscarding() && l.mayBeEntering(l.total()-buffered) {
		return false
	}
	l.account(buffered)
	return true
}

// mayMissPoll looks at the buffer before an answer enters it, and reports whether the latest poll
// may be over by then. It takes the last serial number from when that answer was asked for.
func (l *ledger) mayMissPoll(askedAfter int64) bool {
	othersHaveEntered := askedAfter == l.serials.Load() // they have had a round trip's time
	// A doubt and old pauses are about to be forgotten, so they cannot wait for a later look.
	if othersHaveEntered || len(l.doubted.credits) > 0 || l.pauses.isOutdated(l.client) {
		l.reconcile()
	} else if !l.reconcileIfClear() {
		return true
	}
	return l.total() > 0 && !l.poll.waits
}

// mayBeEntering reports whether that many records are those of one answer that the buffer has not shown, or of all.
func (l *ledger) mayBeEntering(records int64) bool {
	isIt := func(a *answer) bool { return !a.seen && a.left == records }
	return records > 0 && (records == l.unseen() || slices.ContainsFunc(l.queue, isIt))
}

// readBuffer reads the count first, so that each answer in it has its serial number by the time of admit.
func (l *ledger) readBuffer() int64 {
	buffered := l.client.BufferedFetchRecords()
	l.admit()
	return buffered
}

func (l *ledger) isOver(run int) bool { return run == NoRun || run != l.client.Run() }

// isDiscarding reports whether the queue has been discarded, or is about to be.
func (l *ledger) isDiscarding() bool { return len(l.queue) > 0 && l.isOver(l.queue[0].run) }

func (l *ledger) account(buffered int64) {
	if len(l.queue) == 0 {
		return
	}
	if l.isDiscarding() {
		l.accountForDiscard(buffered)
		return
	}
	l.setAsideLateAnswers(buffered)
	l.checkEstimate(buffered)
	gone := l.total() - buffered
	l.countGone(gone)
	if gone < 0 {
		putBack(l.queue, -gone) // an answer was counted before it had entered
	}
	for _, a := range l.queue {
		a.seen = true
	}
}

// countGone takes how many records polls have removed, if any.
func (l *ledger) countGone(gone int64) {
	if gone > 0 {
		l.reopenPoll()
		l.pollTook(l.take(gone, NoLimit, nil))
	}
}

// accountForDiscard gives the latest poll what it could take. The rest is discarded.
func (l *ledger) accountForDiscard(buffered int64) {
	gone := l.total() - buffered
	if buffered > 0 && gone <= l.reach() {
		// The discard has yet to begin.
		l.countGone(gone)
		return
	}
	before := l.poll
	var doubted *doubtedPoll
	if before.limit > 0 {
		doubted = &l.doubted
		doubted.late = nil
	}
	polled := l.take(l.total(), before.allowance, doubted)
	if polled > 0 && doubted != nil {
		doubted.before = before
	}
	for _, a := range l.queue {
		a.reset()
	}
	l.queue = l.queue[:0]
	l.pollTook(polled)
}

// setAsideLateAnswers takes out of the queue the answers that the buffer has yet to show, and that no poll can have taken.
func (l *ledger) setAsideLateAnswers(buffered int64) {
	for i, a := range slices.Backward(l.queue) {
		gone := l.total() - buffered
		if !a.seen && gone >= a.left && gone > l.reach() {
			l.queue = slices.Delete(l.queue, i, i+1)
			l.expect(a)
		}
	}
}

// checkEstimate corrects an answer that the buffer shows for the first time, if it is known what the poll has taken.
func (l *ledger) checkEstimate(buffered int64) {
	if buffered == 0 || len(l.queue) == 0 || !l.pauses.isEmpty() {
		return
	}
	newest := l.queue[len(l.queue)-1]
	taken, known := l.poll.mustHaveTaken()
	if known && !newest.seen {
		newest.correctEstimate(l.total() - buffered - taken)
	}
}

// hasLeft takes the proof that the answer is out of the buffer, which can come before the
// count shows it. If its run goes on, it was polls that took it.
func (l *ledger) hasLeft(a *answer) {
	if a.left == 0 {
		return
	}
	a.seen = a.seen || !l.isOver(a.run)
	l.reconcile()
	if a.state != queued || l.isOver(a.run) {
		return
	}
	var polled int64
	for i := a.next; i < len(a.portions); i++ {
		if p := &a.portions[i]; !l.pauses.has(p) {
			p.count(p.left)
			polled += p.left
		}
	}
	// Answers that are decoded at the same moment can enter in either order, so its records may have counted as another's.
	ahead := l.queue[:slices.Index(l.queue, a)]
	polled -= putBack(ahead, polled)
	if polled > 0 {
		l.reopenPoll()
		l.pollTook(polled)
	}
}
