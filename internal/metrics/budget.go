package metrics

import (
	"slices"
	"time"
)

// The series of counters and histograms last for as long as the provider. The SDK never frees a
// histogram's, and moving a counter's value to another series would count it twice in any rate
// or delta. So whether a client gets a series of its own is decided before it is exported.
//
// Sizes are in Prometheus series, of which a histogram has one for each bucket. The limits
// that jobs of less than ten minutes can reach add up to less than 9,000.
var (
	counterLimits = limits{
		closed:      1500,
		total:       1900,
		fewClients:  32,
		longLived:   10 * time.Minute,
		perFallback: 100,
		reserves:    []reserve{{0, 150}, {time.Minute, 150}, {10 * time.Minute, 150}, {time.Hour, 150}, {12 * time.Hour, 150}},
	}
	histogramLimits = limits{
		closed:      2000,
		total:       4500,
		fewClients:  10,
		longLived:   time.Hour,
		perFallback: 200,
		reserves:    []reserve{{time.Minute, 400}, {10 * time.Minute, 400}, {time.Hour, 400}, {12 * time.Hour, 400}},
	}
)

// manyNames is how many different names, or groups, closed clients must have had to be taken
// for jobs. Fewer are a service's own, however many topics they had.
const manyNames = 10

type limits struct {
	// closed is how much closed clients may leave before new clients are folded, once they
	// have had manyNames.
	closed int
	// total is the size past which the new ones among many open clients are folded, since they
	// could all close at once.
	total int
	// fewClients is how many open clients are not yet many, however many topics they have. It is
	// higher for counters, of which a job has far fewer series.
	fewClients int
	// longLived is the age from which total no longer applies to a client, since that is
	// more likely one of a large service than one of many jobs.
	longLived time.Duration
	// perFallback is the room for each of the ways in fallbackFolds.
	perFallback int
	// reserves are for clients that the other limits refuse, by rising age.
	reserves []reserve
}

// A reserve is room that only a client of some age may take, so that shorter jobs cannot use
// it up before a long-lived client comes.
type reserve struct {
	age  time.Duration
	size int
}

// A budget decides which clients get series of their own.
type budget struct {
	limits   limits
	total    int   // the size of the series that name a client
	closed   int   // the part of total that no open client has asked for
	reserved []int // how much of each reserve is taken
	// timesFilled is how often hasRoom has become false.
	timesFilled int

	closedNames  nameSet // of the closed clients that have left series
	closedGroups nameSet // of the same
}

// A nameSet stops growing at manyNames.
type nameSet []string

func (s *nameSet) add(name string) {
	if name != "" && !s.isMany() && !slices.Contains(*s, name) {
		*s = append(*s, name)
	}
}

func (s *nameSet) isMany() bool { return len(*s) == manyNames }

func newBudget(l limits) budget { return budget{limits: l, reserved: make([]int, len(l.reserves))} }

// An opening is when and how a client opened, which is all that a budget knows of it.
type opening struct {
	at          time.Time
	amongFew    bool // fewer than fewClients others were open
	timesFilled int  // the budget's at that time
}

// hadRoom reports whether closed clients have left room at some time in a client's life. So
// the jobs that come and go later take nothing from it.
func (b *budget) hadRoom(o *opening) bool { return b.hasRoom() || b.timesFilled > o.timesFilled }

func (b *budget) hasSeenJobs() bool { return b.closedNames.isMany() || b.closedGroups.isMany() }

func (b *budget) hasRoom() bool { return !b.hasSeenJobs() || b.closed < b.limits.closed }

// leave counts a series as one of a closed client.
func (b *budget) leave(s *Series, size int) {
	roomBefore := b.hasRoom()
	b.closed += size
	b.closedNames.add(s.value(KeyClient))
	b.closedGroups.add(s.value(KeyGroup))
	if roomBefore && !b.hasRoom() {
		b.timesFilled++
	}
}

func (b *budget) fits(size int) bool { return b.total+size <= b.limits.total }

// take reports whether an open client may have a further series, and counts it if so.
func (b *budget) take(o *opening, size int, mayUseReserve bool, now time.Time) bool {
	admitted := b.admits(o, size, now)
	if !admitted && mayUseReserve {
		admitted = b.takeReserve(o, size, now)
	}
	if admitted {
		b.total += size
	}
	return admitted
}

// admits reports whether an open client may have a series without taking from a reserve.
func (b *budget) admits(o *opening, size int, now time.Time) bool {
	mayBeOneOfManyJobs := !o.amongFew && now.Sub(o.at) < b.limits.longLived
	return b.hadRoom(o) && (!mayBeOneOfManyJobs || b.fits(size))
}

// takeForClosed is like take for a client that has closed.
func (b *budget) takeForClosed(s *Series, size int) bool {
	if !b.hasRoom() || (b.hasSeenJobs() && !b.fits(size)) {
		return false
	}
	b.total += size
	b.leave(s, size)
	return true
}

// takeReserve takes from the last reserve that the client is old enough for, which leaves the
// earlier ones to newer clients.
func (b *budget) takeReserve(o *opening, size int, now time.Time) bool {
	for i := len(b.reserved) - 1; i >= 0; i-- {
		r := b.limits.reserves[i]
		if now.Sub(o.at) >= r.age && b.reserved[i]+size <= r.size {
			b.reserved[i] += size
			return true
		}
	}
	return false
}
