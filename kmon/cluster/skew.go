package cluster

// A spread says how evenly leaders or replicas lie on brokers.
type spread struct {
	ceiling int // of the even share
	skewed  int // brokers above it
	most    int
	busiest int32 // the lowest ID with the most
}

func spreadOf(brokers []*brokerFacts, count func(*brokerFacts) int) (s spread) {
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
		if n > s.most || n == s.most && b.ID < s.busiest {
			s.most = n
			s.busiest = b.ID
		}
	}
	return s
}

func (s spread) excess() int { return s.most - s.ceiling }

// A load adds up the sizes or rates of partitions, or of brokers.
type load struct {
	parts         int
	sum, greatest float64
	heaviest      int32
}

func (l *load) add(part int32, amount float64) {
	l.parts++
	l.sum += amount
	if amount > l.greatest {
		l.greatest = amount
		l.heaviest = part
	}
}

// skew is the greatest over the mean. Nothing at all is spread evenly.
func (l load) skew() *float64 {
	if l.sum == 0 {
		return new(1.0)
	}
	return new(l.greatest * float64(l.parts) / l.sum)
}

// lopsided reports whether one part has at least floor, and several times the mean
// of the others.
func (l load) lopsided(floor float64) bool {
	return l.parts > 1 && l.greatest >= floor && l.greatest >= hotFactor*(l.sum-l.greatest)/float64(l.parts-1)
}

func share(part, whole int) *float64 {
	if whole == 0 {
		return nil
	}
	return new(float64(part) / float64(whole))
}
