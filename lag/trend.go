package lag

import "time"

// A trend tells whether a backlog's low points keep rising. Its high points say
// little: fetches, commits and samples all make it a sawtooth.
type trend struct {
	spanBegan moment
	low, last step   // the low of the span under way, and of the one before
	foot      moment // the last low before the rises
	rises     int32  // spans in a row whose low was above the one before
	long      bool   // the foot was three spans ago
}

// trendSpan makes a rise take 5 min to show.
const trendSpan = 100 * time.Second

func (t *trend) see(backlog int64, at time.Time, span time.Duration) {
	now := momentOf(at)
	switch age := now.since(t.spanBegan); {
	case t.spanBegan == 0 || age > 3*span:
		*t = trend{spanBegan: now, low: step{backlog, now}}
	case age >= span:
		t.rises++
		if t.last.at == 0 || t.low.offset <= t.last.offset {
			t.rises = 0
			t.foot = t.low.at
		}
		t.spanBegan = now
		t.last = t.low
		t.low = step{backlog, now}
	case backlog <= t.low.offset:
		t.low = step{backlog, now}
	}
	t.long = now.since(t.foot) >= 3*span
}

func (t *trend) rising() bool { return t.rises >= 2 && t.long && t.low.offset > t.last.offset }

// A speed is how fast an offset has moved over the last one to two rateSpans.
type speed struct {
	older, newer, last step
}

const rateSpan = time.Minute

type step struct {
	offset int64
	at     moment
}

func (s *speed) see(offset int64, at time.Time) {
	now := step{offset, momentOf(at)}
	if s.older.at == 0 || offset < s.last.offset {
		s.older = now
		s.newer = now
	} else if now.at.since(s.newer.at) >= rateSpan {
		s.older = s.newer
		s.newer = now
	}
	s.last = now
}

// perSecond reports false until it has a second to go by.
func (s *speed) perSecond() (float64, bool) {
	span := s.last.at.since(s.older.at)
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
