package fetcher

// A doubtedPoll is what the latest poll was taken to have returned because the buffer was
// found empty. A discard may have come first, in which case the poll still waits. A poll takes
// records only once, so if it is then seen to take some, the earlier ones were not returned.
type doubtedPoll struct {
	before  poll // as it was until then
	credits []credit
	// restarted is set once a new fetch session has shown that there was a discard.
	restarted bool
}

// A credit is some records that were counted for a topic.
type credit struct {
	topic   *topic
	records int64
}

func (d *doubtedPoll) add(p *portion, records int64, pollNumber int) {
	if p.partition != nil {
		p.partition.tally.doubtedIn = pollNumber
	}
	last := len(d.credits) - 1
	if last >= 0 && d.credits[last].topic == p.topic {
		d.credits[last].records += records
		return
	}
	d.credits = append(d.credits, credit{p.topic, records})
}

// clear takes a sign that the poll has returned.
func (d *doubtedPoll) clear() { *d = doubtedPoll{credits: d.credits[:0]} }

func (d *doubtedPoll) undo() {
	for _, c := range d.credits {
		c.topic.polled -= c.records
	}
	d.clear()
}

// settle is called once the poll is over, if it was not seen to take other records. Only its deadline could
// then have ended it without any. That is believed only of a poll that a rebalance may have held back.
func (d *doubtedPoll) settle() {
	if d.before.mayWaitForRevoke && d.before.ranOutOfTime() {
		d.undo()
		return
	}
	d.clear()
}

// withheld returns the topic's records that are too doubtful to report yet, since a counter cannot take them back.
func (d *doubtedPoll) withheld(t *topic) (records int64) {
	if !d.before.mayWaitForRevoke || d.before.cannotWait() && !d.before.ranOutOfTime() {
		return 0
	}
	for _, c := range d.credits {
		if c.topic == t {
			records += c.records
		}
	}
	return records
}

// reopenPoll is called when records have gone to the latest poll, before they are counted.
func (l *ledger) reopenPoll() {
	if !l.doubted.restarted {
		return
	}
	l.poll = poll{allowance: l.doubted.before.limit}
	l.doubted.undo()
}
