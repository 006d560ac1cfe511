package fetcher

import "slices"

// A doubtedPoll is what the latest poll was taken to have returned before a discard. The
// discard may have come first, in which case the poll still waits. A poll takes records
// only once, so if it is then seen to take some, the earlier ones were not returned.
type doubtedPoll struct {
	before  poll // as it was until then
	credits []credit
	// late are the credits for answers that may have come after the poll. They outlast the doubt.
	late []credit
}

// A credit is some records that were counted for a partition.
type credit struct {
	topic     *topic
	partition *partition // nil if it is not followed
	records   int64
	answer    int64 // its serial number
}

func (d *doubtedPoll) add(a *answer, p *portion, records int64, pollNumber int) {
	if records == 0 {
		return
	}
	c := credit{p.topic, p.partition, records, a.serial.Load()}
	d.credits = append(d.credits, c)
	mayBeLate := a.mayBeLate && !a.seen
	if mayBeLate {
		d.late = append(d.late, c)
	}
	if p.partition != nil {
		p.partition.tally.doubtedIn = pollNumber
		p.partition.tally.mayBeLate = mayBeLate
	}
}

// withdrawLate takes a partition whose answer came after the poll. That holds for the
// answer's other partitions too, of which the revoked ones are never fetched again.
func (d *doubtedPoll) withdrawLate(p *partition) {
	i := slices.IndexFunc(d.late, func(c credit) bool { return c.partition == p })
	if i < 0 {
		return
	}
	serial := d.late[i].answer
	isOfAnswer := func(c credit) bool { return c.answer == serial }
	for _, c := range d.late {
		if isOfAnswer(c) {
			c.topic.polled -= c.records
		}
	}
	d.late = slices.DeleteFunc(d.late, isOfAnswer)
	d.credits = slices.DeleteFunc(d.credits, isOfAnswer)
}

// clear takes a sign that the poll has returned.
func (d *doubtedPoll) clear() { *d = doubtedPoll{credits: d.credits[:0], late: d.late} }

func (d *doubtedPoll) undo() {
	for _, c := range d.credits {
		c.topic.polled -= c.records
	}
	d.late = nil
	d.clear()
}

// settle is called once the poll is over, if it was not seen to take other records. Only its deadline could
// then have ended it without any. That is believed only of a poll that a rebalance may have held back.
func (d *doubtedPoll) settle() {
	if d.before.mayWaitForDiscard && d.before.ranOutOfTime() {
		d.undo()
		return
	}
	d.clear()
}

// withheld returns the topic's records that are too doubtful to report yet, since a counter cannot take them back.
func (d *doubtedPoll) withheld(t *topic) (records int64) {
	if !d.before.mayWaitForDiscard || d.before.cannotWait() && !d.before.ranOutOfTime() {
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
	if len(l.doubted.credits) == 0 {
		return
	}
	l.poll = poll{allowance: l.doubted.before.limit}
	l.doubted.undo()
}
