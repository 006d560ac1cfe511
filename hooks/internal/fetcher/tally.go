package fetcher

// A tally is what has been counted of a partition's last answer that had records. The
// offset at which the partition is next fetched checks it.
type tally struct {
	records int64
	polled  int64
	// session is that of the partition's broker when the answer came. It is 0 once the tally has been checked.
	session int
	// doubtedIn is the number of the last poll that was doubted to have taken some of the records.
	doubtedIn int
	// mayBeLate is set if that poll may have returned before they entered the buffer.
	mayBeLate bool
}

// checkTally takes the offset at which the partition is next fetched from b. That shows what polls have
// returned, unless the application has moved it. franz-go starts a new fetch session after each such move.
func (f *Fetcher) checkTally(t *topic, p *partition, b *broker, offset int64) {
	session := p.tally.session
	if session == 0 {
		return
	}
	p.tally.session = 0
	if p.broker != b || session != b.session {
		f.checkDoubts(p, offset)
		return
	}
	polled := p.tally.records
	if offset <= p.arrived.Last.Offset {
		polled = min(p.tally.polled, max(offset-p.arrivedFrom, 0)) // a pause has dropped the rest
	}
	t.polled += polled - p.tally.polled
}

// checkDoubts takes an offset that the application may have chosen, so it only decides what was in doubt.
func (f *Fetcher) checkDoubts(p *partition, offset int64) {
	l := &f.ledger
	if p.tally.mayBeLate && offset == p.arrivedFrom {
		l.doubted.withdrawLate(p)
		return
	}
	hasNoGaps := p.tally.records == p.arrivedTo-p.arrivedFrom
	isPastPolled := hasNoGaps && offset >= p.arrivedFrom+p.tally.polled
	hasMoved := isPastPolled || offset < p.arrivedFrom || offset >= p.arrivedTo
	if hasMoved && p.tally.doubtedIn == l.polls {
		l.doubted.clear() // the poll has returned
	}
}
