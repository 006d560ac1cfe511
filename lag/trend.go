package lag

import "time"

// A trend tells whether a backlog's low points keep rising. Its high points say
// little: fetches, commits and samples all make it a sawtooth.
type trend struct {
	lows     [4]int64 // of the last finished spans, oldest first
	finished int
	low      int64 // of the span under way
	began    time.Time
}

// trendSpan makes three rises take 5 min.
const trendSpan = 100 * time.Second

func (t *trend) see(backlog int64, now time.Time, span time.Duration) {
	switch age := now.Sub(t.began); {
	case t.began.IsZero() || age > 3*span:
		// The first value stands for the span before it, which nobody saw.
		*t = trend{lows: [4]int64{3: backlog - 1}, finished: 1, low: backlog, began: now}
	case age >= span:
		copy(t.lows[:], t.lows[1:])
		t.lows[3], t.low, t.began = t.low, backlog, now
		t.finished++
	default:
		t.low = min(t.low, backlog)
	}
}

func (t *trend) rising() bool {
	l := &t.lows
	return t.finished >= len(l) && l[0] < l[1] && l[1] < l[2] && l[2] < l[3] && l[3] < t.low
}

// A speed is how fast an offset has moved over the last one to two rateSpans.
type speed struct {
	older, newer, last step
}

const rateSpan = time.Minute

type step struct {
	offset int64
	at     time.Time
}

func (s *speed) see(offset int64, at time.Time) {
	now := step{offset, at}
	if s.older.at.IsZero() || offset < s.last.offset {
		s.older, s.newer = now, now
	} else if at.Sub(s.newer.at) >= rateSpan {
		s.older, s.newer = s.newer, now
	}
	s.last = now
}

// perSecond reports false until it has a second to go by.
func (s *speed) perSecond() (float64, bool) {
	span := s.last.at.Sub(s.older.at)
	if span < time.Second {
		return 0, false
	}
	return float64(s.last.offset-s.older.offset) / span.Seconds(), true
}

// estimateRates sets a partition's rates and, if it is gaining, when it will catch up.
func (p *Partition) estimateRates(end, position *speed) {
	in, inKnown := end.perSecond()
	out, outKnown := position.perSecond()
	if inKnown {
		p.ProduceRate = &in
	}
	if outKnown {
		p.ConsumeRate = &out
	}
	if inKnown && outKnown && out > in && p.Lag != nil && *p.Lag > 0 {
		p.CatchUpIn = new(Seconds(float64(*p.Lag) / (out - in)))
	}
}
