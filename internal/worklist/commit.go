package worklist

import "time"

// A commit is what the coordinator has accepted for one partition, and whether that was too early.
type commit struct {
	committed int64 // since the client last gained the partition or went back in it; 0 if nothing
	unsafe    fault
	passed    int64 // the unfinished record that unsafe was last about
}

// Committed takes an offset that the coordinator has accepted from this client.
func (l *List) Committed(topic string, index int32, offset int64, now time.Duration) {
	p := l.partition(topic, index)
	p.committed = offset
	l.checkCommit(p, now)
}

// checkCommit leaves out the jobs that may be of an earlier ownership, or from before a seek.
func (l *List) checkCommit(p *partition, now time.Duration) {
	e := p.oldestKnown()
	if e == nil || e.offset >= p.committed {
		return
	}
	ofEarlierOwnership := p.regained || e.offset < p.start
	if !ofEarlierOwnership && !p.comesAgain(e.offset) {
		p.unsafe.note(l.config.FaultTTL, now)
		p.passed = e.offset
	}
}
