package hooks

// A handover is how far the wire shows a partition's records to have gone
// through the application. Its offsets never point past a transaction marker,
// so they compare exactly with marks and commits.
type handover struct {
	// The last Fetch answer that the application is done taking had the records
	// in [from, to).
	from, to int64
	// commit is the highest offset that was sent in a commit, whatever the answer.
	commit int64
	// sampled is nil until the member's work is first sampled.
	sampled *sampledWork
}

// sampledWork is what franz-go last told of a partition. Its offsets never fall.
type sampledWork struct {
	polled  int64 // polls have returned the records below it
	earlier int64 // the same, without the latest poll
	marked  int64
	done    int64 // marked or committed
	// awaited is set if the member's present stall is about giving the partition up.
	awaited bool
	// polledAtStall is what polled was when that stall began.
	polledAtStall int64
}

// noteHandover takes the offset of a Fetch, before the position moves to it.
func (in *inbound) noteHandover(offset int64) {
	h := &in.handover
	switch {
	case offset == in.position && in.broker != nil:
	case in.broker == nil, offset < in.position, offset > in.arrivedTo: // a start or a seek
		*h = handover{from: offset, to: offset, commit: offset}
	case in.undelivered > 0:
		h.from = h.to
		h.to = min(offset, in.arrived.Last.Offset+1)
	}
}

// answerStart returns where the Fetch answer began that has the record before offset.
func (h *handover) answerStart(offset int64) int64 {
	if offset > h.to {
		return h.to
	}
	return h.from
}

// see takes a partition's sampled offsets, which are 0 if franz-go gave none.
// Greedy commits follow the polls, and say nothing of the work.
func (h *handover) see(polled, marked int64, newPoll, greedy bool) workChange {
	if h.sampled == nil {
		h.sampled = &sampledWork{polled: h.from, done: h.from}
	}
	s := h.sampled
	before := *s
	if newPoll {
		s.earlier = s.polled
	}
	s.polled = max(s.polled, polled, h.to, h.commit)
	s.marked = max(s.marked, marked)
	s.done = max(s.done, marked)
	if !greedy {
		s.done = max(s.done, h.commit)
	}

	first := max(h.answerStart(s.polled), s.earlier)
	change := workChange{
		polled:     s.polled > before.polled,
		advanced:   s.done > before.done,
		finished:   max(s.done-max(first, before.done), 0),
		unfinished: max(s.polled-max(first, s.done), 0),
		unreported: max(s.polled-s.done, 0),
	}
	change.midPoll = change.finished > 0 && change.unfinished > 0
	return change
}
