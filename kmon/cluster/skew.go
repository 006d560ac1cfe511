package cluster

// hotFactor is how many times the mean of the others a part must have to be hot.
const hotFactor = 3

// A spread says how evenly leaders or replicas are placed on brokers.
type spread struct {
	ceiling int   // the even share, rounded up
	skewed  int   // how many brokers have more than that
	most    int   // the most that one broker has
	busiest int32 // the lowest ID among the brokers that have the most
}

func spreadOf(brokers []*brokerFacts, count func(*brokerFacts) int) spread {
	var s spread
	if len(brokers) == 0 {
		return s
	}
	total := 0
	for _, b := range brokers {
		total += count(b)
	}
	s.ceiling = (total + len(brokers) - 1) / len(brokers)
	for _, b := range brokers {
		n := count(b)
		if n > s.ceiling {
			s.skewed++
		}
		winsTie := n == s.most && b.ID < s.busiest
		if n > s.most || winsTie {
			s.most = n
			s.busiest = b.ID
		}
	}
	return s
}

func (s spread) excess() int { return s.most - s.ceiling }

// A load adds up the sizes or rates of partitions, or of brokers.
type load struct {
	parts    int // how many were added
	sum      float64
	greatest float64
	heaviest int32 // the first part that had the greatest amount
}

func (l *load) add(part int32, amount float64) {
	l.parts++
	l.sum += amount
	if amount > l.greatest {
		l.greatest = amount
		l.heaviest = part
	}
}

// skew returns the greatest amount divided by the mean. If all amounts are 0 they are
// even, so it returns 1.
func (l load) skew() *float64 {
	if l.sum == 0 {
		return new(1.0)
	}
	return new(l.greatest * float64(l.parts) / l.sum)
}

// hasHotPart reports whether one part has at least floor, and at least hotFactor times
// the mean of the others.
func (l load) hasHotPart(floor float64) bool {
	if l.parts < 2 || l.greatest < floor {
		return false
	}
	others := l.sum - l.greatest
	return l.greatest >= hotFactor*others/float64(l.parts-1)
}

// share returns nil if whole is 0.
func share(part, whole int) *float64 {
	if whole == 0 {
		return nil
	}
	return new(float64(part) / float64(whole))
}
