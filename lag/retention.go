package lag

import "time"

// retention follows the advances of a log's start. A broker deletes whole
// segments, so the start moves in steps, minutes or days apart.
type retention struct {
	start    int64
	advances *[4]advance // the last few, oldest first; nil before the first
	count    uint8
	known    bool
}

type advance struct {
	start, position int64
	at              moment
}

func (r *retention) see(start, position int64, at time.Time) {
	if r.known && start > r.start {
		if r.advances == nil {
			r.advances = new([4]advance)
		}
		if int(r.count) == len(r.advances) {
			copy(r.advances[:], r.advances[1:])
			r.count--
		}
		r.advances[r.count] = advance{start, position, momentOf(at)}
		r.count++
	}
	r.start = start
	r.known = true
}

// overtakenIn estimates when the start will reach the position. It needs two
// advances, since one may be a single deletion by hand.
func (r *retention) overtakenIn(position int64, at time.Time) *Seconds {
	if r.count < 2 {
		return nil
	}
	first := r.advances[0]
	last := r.advances[r.count-1]
	span := last.at.since(first.at)
	now := momentOf(at)
	if overdue := 2*span/time.Duration(r.count-1) + 10*time.Second; span <= 0 || now.since(last.at) > overdue {
		return nil
	}
	chasing := float64(last.start-first.start) / span.Seconds()
	fleeing := float64(position-first.position) / now.since(first.at).Seconds()
	if chasing <= fleeing {
		return nil
	}
	lead := float64(position-last.start) - chasing*now.since(last.at).Seconds()
	return new(Seconds(max(lead, 0) / (chasing - fleeing)))
}
