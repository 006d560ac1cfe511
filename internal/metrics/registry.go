package metrics

import (
	"slices"
	"sync"
	"time"
)

// A registry knows which open client uses each series of a provider's counters, or of its
// histograms, and keeps those series within a budget.
type registry struct {
	mu        sync.Mutex // also guards the families and their entries; no other lock is taken under it
	budget    budget
	fallbacks fallbacks
	clients   map[string]*openClient // by name
}

// An openClient is the series of one client that has not closed.
type openClient struct {
	opening
	held    []*entry // exported under its name
	waiting []*entry // refused so far, and measured in their fallbacks
	// waitingIn is how many of those waiting each family has.
	waitingIn map[*family]int
}

func newRegistry(l limits) *registry {
	return &registry{budget: newBudget(l), fallbacks: fallbacks{room: l.perFallback}, clients: map[string]*openClient{}}
}

func (r *registry) open(client string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	o := opening{at: time.Now(), amongFew: len(r.clients) < r.budget.limits.fewClients, timesFilled: r.budget.timesFilled}
	r.clients[client] = &openClient{opening: o, waitingIn: map[*family]int{}}
}

// close leaves nothing of the series that were still waiting but what they have measured.
func (r *registry) close(client string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.clients[client]
	delete(r.clients, client)
	for _, e := range c.held {
		e.isHeld = false
		r.budget.leave(e.series, e.family.size())
	}
	for _, e := range c.waiting {
		e.mergeInto(r.fallbacks.of(e))
	}
}

// find returns the entry in which to measure a series.
func (r *registry) find(f *family, wanted *Series) *entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := place(wanted, f.entries)
	if s != wanted || wanted.isFolded() {
		f.folded.add(wanted)
	}
	client, namesClient := s.client()
	if !namesClient {
		return f.entryOrNew(s)
	}
	c := r.clients[client]
	if c == nil {
		return r.findForClosed(f.newEntry(s, wanted))
	}
	if e := f.waiting[s.identity()]; e != nil {
		return e
	}
	e := f.newEntry(s, wanted)
	// A counter loses nothing by waiting for a collection, which most short jobs never see.
	mayUseReserve := f.Kind == KindHistogram
	if own := r.admit(c, e, mayUseReserve); own != nil {
		return own
	}
	return r.wait(c, e)
}

// findForClosed is for a client whose hooks run on after it has closed.
func (r *registry) findForClosed(e *entry) *entry {
	f := e.family
	if known := f.entries[e.series.identity()]; known != nil {
		return known
	}
	if !r.budget.takeForClosed(e.series, f.size()) {
		return r.fallbacks.of(e)
	}
	f.add(e)
	return e
}

// admit returns the exported entry of e's series, which is e itself unless there was one
// already. It returns nil if the budget has no room for it.
func (r *registry) admit(c *openClient, e *entry, mayUseReserve bool) *entry {
	f := e.family
	if known := f.entries[e.series.identity()]; known != nil {
		if !known.isHeld {
			r.budget.closed -= f.size()
			c.hold(known)
		}
		return known
	}
	if !r.budget.take(&c.opening, f.size(), mayUseReserve, time.Now()) {
		return nil
	}
	c.hold(e)
	f.add(e)
	return e
}

func (c *openClient) hold(e *entry) {
	e.isHeld = true
	c.held = append(c.held, e)
}

// wait keeps an entry that has been refused, so that it can be admitted later. Only topics
// are without bound, so a client gives those up once more wait than a family could export.
func (r *registry) wait(c *openClient, e *entry) *entry {
	f := e.family
	if c.waitingIn[f] >= MaxSeries && e.series.value(KeyTopic) != "" {
		coarser := e.series.withOthers(KeyTopic)
		f.folded.add(e.wanted)
		if known := f.waiting[coarser.identity()]; known != nil {
			return known
		}
		e = f.newEntry(coarser, e.wanted)
	}
	f.waiting[e.series.identity()] = e
	c.waiting = append(c.waiting, e)
	c.waitingIn[f]++
	if f.Kind == KindHistogram {
		e.timer.setSeries(r.fallbacks.of(e).series)
	}
	return e
}

// review gives a client those of its waiting series for which there is room now.
func (r *registry) review(client string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.clients[client]; c != nil {
		r.admitWaiting(c)
	}
}

func (r *registry) admitWaiting(c *openClient) {
	c.waiting = slices.DeleteFunc(c.waiting, func(e *entry) bool {
		admitted := r.admitLate(c, e)
		if admitted {
			c.waitingIn[e.family]--
		}
		return admitted
	})
}

// admitLate reports whether a waiting entry is now measured under its client's name. The
// family may have filled up meanwhile, and then the entry gives up its topic or its broker.
func (r *registry) admitLate(c *openClient, e *entry) bool {
	f := e.family
	s := place(e.wanted, f.entries)
	if e.series != e.wanted && s == e.wanted {
		s = e.series // Other series share this entry, so it cannot take the name of the first.
	}
	if _, namesClient := s.client(); !namesClient {
		return false
	}
	candidate := e
	if s.identity() != e.series.identity() {
		candidate = f.newEntry(s, e.wanted)
	}
	own := r.admit(c, candidate, true)
	if own == nil {
		return false
	}
	if own != e {
		f.folded.add(e.wanted)
		e.mergeInto(own)
	}
	return true
}

// settleCounts comes before each reading of the counters. It puts every count that has
// waited into a series: its own if there is room now, and otherwise its fallback.
func (r *registry) settleCounts() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.clients {
		r.admitWaiting(c)
		for _, e := range c.waiting {
			e.count.moveTo(&r.fallbacks.of(e).count)
		}
	}
}
