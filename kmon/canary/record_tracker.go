package canary

import (
	"cmp"
	"slices"
	"time"
)

// maxTracked bounds the memory for one partition. Older records are not checked.
const maxTracked = 256

// A recordTracker compares what was sent to one partition with what its log holds. It
// goes by offsets, so that a slow or absent reader never looks like a loss.
type recordTracker struct {
	position int64            // the next offset to read
	records  []*trackedRecord // sorted by sequence, and at most maxTracked
	lastSent uint64           // the highest sequence that was sent
	lastRead uint64           // the highest sequence that was read, at whatever offset
}

// A trackedRecord is what is known of one record that was sent.
type trackedRecord struct {
	sequence uint64
	// durable is true if it was sent with acks=all. Kafka is allowed to lose the others.
	durable bool
	// sendTimes are those of its request.
	sendTimes *sendTimes
	// position is what the tracker's was when the record was sent.
	position int64

	// ackedAt is zero if it was not acknowledged, although it may still be in the log.
	ackedAt time.Time
	// offset is the one in the acknowledgement.
	offset int64
	// sentByAck is what lastSent was then. Higher sequences were sent after the acknowledgement.
	sentByAck uint64

	// copies counts the offsets at which it was read, and readAt is the last of them.
	copies int
	readAt int64
	// passedAt is when the reader was first found to be beyond it without having read it, or zero.
	passedAt time.Time
	// lost is set when it is counted as lost, so that it is counted only once.
	lost bool
}

func (r *trackedRecord) acked() bool { return !r.ackedAt.IsZero() }

// expected reports whether the log must hold the record, and it has not been given up for lost.
func (r *trackedRecord) expected() bool { return r.durable && r.acked() && !r.lost }

// awaited reports whether the record is expected and has not been read yet.
func (r *trackedRecord) awaited() bool { return r.expected() && r.copies == 0 }

// anomalies counts records that a log did not keep as they were written.
type anomalies struct {
	lost       int64
	repeated   int64
	outOfOrder int64
}

func (a anomalies) plus(more anomalies) anomalies {
	return anomalies{
		lost:       a.lost + more.lost,
		repeated:   a.repeated + more.repeated,
		outOfOrder: a.outOfOrder + more.outOfOrder,
	}
}

// send starts to track a record. Its sequence must be higher than all before it.
func (t *recordTracker) send(sequence uint64, durable bool, sent *sendTimes) *trackedRecord {
	if len(t.records) == maxTracked {
		t.records = slices.Delete(t.records, 0, 1)
	}
	r := &trackedRecord{sequence: sequence, durable: durable, sendTimes: sent, position: t.position}
	t.records = append(t.records, r)
	t.lastSent = sequence
	return r
}

// acknowledge notes the offset that a record was given. If that is not beyond a record
// that was acknowledged before this one was sent, the log was truncated and that record is lost.
func (t *recordTracker) acknowledge(r *trackedRecord, offset int64, now time.Time) anomalies {
	if offset < 0 {
		return anomalies{} // a proxy may not know the offset
	}
	r.ackedAt = now
	r.offset = offset
	r.sentByAck = t.lastSent
	if !r.durable {
		// A broker that is no longer the leader may still accept acks=1 writes, at offsets that mean nothing.
		return anomalies{}
	}

	var found anomalies
	for _, earlier := range t.records {
		ackedBeforeSend := earlier.sentByAck < r.sequence
		if earlier.expected() && ackedBeforeSend && earlier.offset >= offset {
			earlier.lost = true
			found.lost++
		}
	}
	if offset < r.position && r.copies == 0 {
		// The log was truncated to before the reader, which must go back to find this record.
		t.position = min(t.position, offset)
	}
	return found
}

// read notes that one of this canary's records is in the log at an offset. It returns the
// record if this is its first copy, and otherwise nil.
func (t *recordTracker) read(sequence uint64, offset int64) (*trackedRecord, anomalies) {
	i, tracked := slices.BinarySearchFunc(t.records, sequence, func(r *trackedRecord, s uint64) int { return cmp.Compare(r.sequence, s) })
	if !tracked {
		return nil, anomalies{}
	}
	r := t.records[i]
	if r.copies > 0 && offset <= r.readAt {
		return nil, anomalies{} // the reader went back, and has read this copy before
	}
	r.copies++
	r.readAt = offset

	var found anomalies
	if r.copies > 1 {
		// A request is sent again if its connection breaks, and each send may leave a copy.
		if sends, _ := r.sendTimes.load(); r.copies > sends {
			found.repeated++
		}
		return nil, found
	}
	laterRecordCameFirst := t.lastRead > r.sentByAck
	if r.acked() && !r.lost && laterRecordCameFirst {
		found.outOfOrder++
	}
	t.lastRead = max(t.lastRead, sequence)
	return r, found
}

// findLost counts as lost the records that the reader passed at least timeout ago without
// finding them. One that turns up sooner than that is counted as out of order.
func (t *recordTracker) findLost(now time.Time, timeout time.Duration) anomalies {
	var found anomalies
	for _, r := range t.records {
		switch {
		case !r.awaited() || r.offset >= t.position:
			r.passedAt = time.Time{}
		case r.passedAt.IsZero():
			r.passedAt = now
		case now.Sub(r.passedAt) >= timeout:
			r.lost = true
			found.lost++
		}
	}
	return found
}

// hasUnread reports whether the reader has yet to reach a record that was acknowledged
// before the given time.
func (t *recordTracker) hasUnread(ackedBefore time.Time) bool {
	return slices.ContainsFunc(t.records, func(r *trackedRecord) bool {
		return r.awaited() && r.offset >= t.position && r.ackedAt.Before(ackedBefore)
	})
}

// seek brings the position within the log's bounds, without skipping what is still to be
// read. Records that retention has deleted are forgotten, and do not count as lost.
func (t *recordTracker) seek(start, end int64) {
	t.records = slices.DeleteFunc(t.records, func(r *trackedRecord) bool { return !r.acked() || r.offset < start })
	t.position = min(t.position, end)
	for _, r := range t.records {
		if r.awaited() {
			t.position = min(t.position, r.offset)
		}
	}
	t.position = max(t.position, start)
}
