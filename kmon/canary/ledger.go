package canary

import (
	"cmp"
	"slices"
	"time"
)

// ledgerSize bounds a partition's memory. Older records are not judged.
const ledgerSize = 256

// A ledger compares what was sent to one partition with what its log holds. It
// goes by offsets, so that a slow or absent reader never looks like a loss.
type ledger struct {
	position int64    // the next offset to read
	entries  []*entry // by sequence
	lastSent uint64
	lastRead uint64 // the highest sequence, wherever it lay
}

// An entry is what is known of one record.
type entry struct {
	sequence uint64
	durable  bool // sent with acks=all; Kafka may lose the others
	writes   *writes
	position int64 // the ledger's, when it was sent

	ackedAt   time.Time // zero if it was not, though it may still be in the log
	offset    int64     // as acknowledged
	sentByAck uint64    // higher sequences were sent after the acknowledgement

	copies   int
	readAt   int64     // the offset of the last copy
	passedAt time.Time // when the reader was first found beyond it
	lost     bool
}

func (e *entry) acked() bool { return !e.ackedAt.IsZero() }

// owed reports whether the log has yet to show a record that it must hold.
func (e *entry) owed() bool { return e.durable && e.acked() && e.copies == 0 && !e.lost }

// harm counts what a log did to records.
type harm struct{ lost, repeated, outOfOrder int64 }

func (h harm) plus(more harm) harm {
	return harm{h.lost + more.lost, h.repeated + more.repeated, h.outOfOrder + more.outOfOrder}
}

func (l *ledger) send(sequence uint64, durable bool, w *writes) *entry {
	if len(l.entries) == ledgerSize {
		l.entries = slices.Delete(l.entries, 0, 1)
	}
	e := &entry{sequence: sequence, durable: durable, writes: w, position: l.position}
	l.entries = append(l.entries, e)
	l.lastSent = sequence
	return e
}

// acknowledge notes where a record was put. If that is not beyond a record
// acknowledged before it was sent, the log was cut and that record is gone.
func (l *ledger) acknowledge(e *entry, offset int64, now time.Time) (h harm) {
	if offset < 0 {
		return h // a proxy may not know it
	}
	e.ackedAt = now
	e.offset = offset
	e.sentByAck = l.lastSent
	if !e.durable {
		return h // a deposed leader still takes these, at offsets that mean nothing
	}
	for _, earlier := range l.entries {
		if earlier.durable && earlier.acked() && !earlier.lost && earlier.sentByAck < e.sequence && earlier.offset >= offset {
			earlier.lost = true
			h.lost++
		}
	}
	if offset < e.position && e.copies == 0 {
		l.position = min(l.position, offset)
	}
	return h
}

// read notes a record of this canary in the log. It returns its entry if this is
// the first sight of it.
func (l *ledger) read(sequence uint64, offset int64) (first *entry, h harm) {
	i, found := slices.BinarySearchFunc(l.entries, sequence, func(e *entry, s uint64) int { return cmp.Compare(e.sequence, s) })
	if !found {
		return nil, h
	}
	e := l.entries[i]
	if e.copies > 0 && offset <= e.readAt {
		return nil, h // the reader went back
	}
	e.copies++
	e.readAt = offset
	if e.copies > 1 {
		if sent, _ := e.writes.load(); e.copies > sent {
			h.repeated++
		}
		return nil, h
	}
	if e.acked() && !e.lost && l.lastRead > e.sentByAck {
		h.outOfOrder++
	}
	l.lastRead = max(l.lastRead, sequence)
	return e, h
}

// audit gives up on records that the reader passed at least patience ago. One
// that turns up sooner was out of order instead.
func (l *ledger) audit(now time.Time, patience time.Duration) (h harm) {
	for _, e := range l.entries {
		switch {
		case !e.owed() || e.offset >= l.position:
			e.passedAt = time.Time{}
		case e.passedAt.IsZero():
			e.passedAt = now
		case now.Sub(e.passedAt) >= patience:
			e.lost = true
			h.lost++
		}
	}
	return h
}

// withholds reports whether the reader has yet to reach a record acknowledged before t.
func (l *ledger) withholds(t time.Time) bool {
	return slices.ContainsFunc(l.entries, func(e *entry) bool { return e.owed() && e.offset >= l.position && e.ackedAt.Before(t) })
}

// seek brings the position within the log's bounds, without skipping what is
// still to be read. What retention removed is forgotten, not lost.
func (l *ledger) seek(start, end int64) {
	l.entries = slices.DeleteFunc(l.entries, func(e *entry) bool { return !e.acked() || e.offset < start })
	l.position = min(l.position, end)
	for _, e := range l.entries {
		if e.owed() {
			l.position = min(l.position, e.offset)
		}
	}
	l.position = max(l.position, start)
}
