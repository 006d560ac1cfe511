package rules

import (
	"fmt"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
)

// A step is the condition of a local rule: something in this process that has
// not ended. The liveness probe fails only when one is proved to be hung.
type step struct {
	rule      *Rule
	finding   health.Finding
	shown     bool      // it has held for long enough to be a finding
	at        time.Time // of the facts, which a suspension can leave far behind the clock
	resumedAt time.Time
	// hungSince is since when its own client has shown no progress. It is zero
	// while that proves nothing.
	hungSince time.Time
	// earliestStart allows for a step that the wire shows only at the next heartbeat.
	earliestStart time.Time
	inHand        int64 // polled records that its client has not finished
	awaitsPoll    bool
}

// A probe decides whether restarting the process would help.
type probe struct {
	settings Settings

	outageAt time.Time // a broker was last out of reach, or took no records
	heldUpAt time.Time // a commit or a transaction last kept failing
	flushes  map[Key]*flushes
	writers  writers
}

// dead returns why the process should be restarted, or "". It blames the process
// only while Kafka is well. Every pod sees the same broker, and a callback that
// waits for it looks just like one that hangs.
func (p *probe) dead(clients []hooks.Facts, findings []health.Finding, steps []step, now time.Time) string {
	p.noteKafkaFaults(findings, now)
	p.followFlushes(clients, steps)
	if now.Sub(p.outageAt) < p.settings.Grace {
		return ""
	}
	for _, s := range steps {
		limit := s.rule.failsProbeAfter(p.settings)
		if limit == 0 || !s.shown || s.hungSince.IsZero() {
			continue
		}
		if s.rule.mayCommit && now.Sub(p.heldUpAt) < p.settings.Grace {
			continue
		}
		if s.at.Sub(s.hungSince)-p.flushes[KeyOf(s.finding)].draining >= limit {
			f := s.finding
			return fmt.Sprintf("%s in client %q for %v", f.Code, f.Client, s.at.Sub(f.Since).Round(time.Second))
		}
	}
	return ""
}

func (p *probe) noteKafkaFaults(findings []health.Finding, now time.Time) {
	for _, f := range findings {
		switch f.Code {
		case health.ProduceStalled, health.BrokerUnreachable:
			p.outageAt = now
		case health.CommitFailing, health.TransactionStalled:
			p.heldUpAt = now
		}
	}
}

// followFlushes watches every client's produce buffer for each step, since a
// step often flushes another client than its own.
func (p *probe) followFlushes(clients []hooks.Facts, steps []step) {
	p.writers = p.writers.next(clients, p.settings.Grace)
	followed := map[Key]*flushes{}
	for _, s := range steps {
		limit := s.rule.failsProbeAfter(p.settings)
		if limit == 0 {
			continue
		}
		f := p.flushes[KeyOf(s.finding)]
		if !f.follows(s) {
			f = newFlushes(s, clients, p.writers, min(p.settings.Grace, limit/2))
		}
		f.see(s, clients, p.writers)
		followed[KeyOf(s.finding)] = f
	}
	p.flushes = followed
}
