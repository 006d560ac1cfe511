package page

import (
	"cmp"
	"slices"
	"time"

	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

// The limits of a History. The page's heading names the age.
const (
	maxCleared    = 20
	maxClearedAge = time.Hour
)

// A History remembers the findings that have cleared lately. Its zero value is empty. It is
// not safe for concurrent use.
type History struct {
	// entries are the latest first, and no two have the same key.
	entries []ClearedFinding
	// droppedAt is the latest At of an entry for which there was no room, or zero.
	droppedAt time.Time
}

// Cleared is a copy of a History.
type Cleared struct {
	Entries []ClearedFinding
	// Incomplete is true if others have cleared lately, for which there was no room.
	Incomplete bool
}

// A ClearedFinding stands for all the times that one finding has cleared, so that one which
// comes and goes takes no more room than any other.
type ClearedFinding struct {
	// Finding is as it was last reported, without its message, advice and stack.
	Finding health.Finding
	// At is when it last cleared, and FirstAt when it did so for the first of Times.
	At, FirstAt time.Time
	Times       int64
	ActiveAgain bool
}

// Lasted returns for how long the condition held the last time.
func (c ClearedFinding) Lasted() time.Duration { return c.At.Sub(c.Finding.Since) }

// Record takes in the changes of one evaluation, which may be none, and forgets what is too old.
// It keeps the findings' slices, which must not be modified.
func (h *History) Record(changes []health.Change, now time.Time) {
	isOld := func(at time.Time) bool { return now.Sub(at) > maxClearedAge }
	h.entries = slices.DeleteFunc(h.entries, func(c ClearedFinding) bool { return isOld(c.At) })
	if isOld(h.droppedAt) {
		h.droppedAt = time.Time{}
	}
	// Changes come worst first, which going backwards keeps for those of one moment.
	for _, change := range slices.Backward(changes) {
		switch change.Kind {
		case health.Cleared:
			h.add(change.Finding, now)
		case health.Started:
			if i := h.indexOf(change.Finding); i >= 0 {
				h.entries[i].ActiveAgain = true
			}
		}
	}
}

// Cleared returns the findings that have cleared, the latest first.
func (h *History) Cleared() Cleared {
	return Cleared{Entries: slices.Clone(h.entries), Incomplete: !h.droppedAt.IsZero()}
}

func (h *History) indexOf(f health.Finding) int {
	key := finding.KeyOf(f)
	return slices.IndexFunc(h.entries, func(c ClearedFinding) bool { return finding.KeyOf(c.Finding) == key })
}

func (h *History) add(f health.Finding, now time.Time) {
	f.Message = ""
	f.Advice = ""
	f.Stack = nil
	entry := ClearedFinding{Finding: f, At: now, FirstAt: now, Times: 1}
	if i := h.indexOf(f); i >= 0 {
		entry.FirstAt = h.entries[i].FirstAt
		entry.Times += h.entries[i].Times
		h.entries = slices.Delete(h.entries, i, i+1)
	}
	h.entries = slices.Insert(h.entries, 0, entry)
	if len(h.entries) > maxCleared {
		h.dropOne()
	}
}

// dropOne makes room at the cost of the code that has the most entries, so that one fault
// in many topics or groups does not push out the rest. The oldest of the least severe goes.
func (h *History) dropOne() {
	entriesOf := make(map[health.Code]int, maxCleared+1)
	for i := range h.entries {
		entriesOf[h.entries[i].Finding.Code]++
	}
	dropped := 0
	for i := range h.entries {
		candidate := &h.entries[i].Finding
		chosen := &h.entries[dropped].Finding
		order := cmp.Or(cmp.Compare(entriesOf[candidate.Code], entriesOf[chosen.Code]), cmp.Compare(chosen.Severity, candidate.Severity))
		if order >= 0 {
			dropped = i
		}
	}
	if at := h.entries[dropped].At; at.After(h.droppedAt) {
		h.droppedAt = at
	}
	h.entries = slices.Delete(h.entries, dropped, dropped+1)
}
