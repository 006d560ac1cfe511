package canary

import "time"

// A truncation is a loss that shows as an offset that went back. A topic that was deleted
// and created again looks the same to a Produce request that names it, as all do before
// version 13. Only the topic's ID in later metadata tells the two apart.
type truncation struct {
	broker *broker
	found  anomalies
	at     time.Time
}

// suspectTruncation puts aside the losses that an acknowledgement has shown, if there are any.
func (p *partition) suspectTruncation(b *broker, found anomalies) {
	if found != (anomalies{}) {
		p.truncations = append(p.truncations, truncation{broker: b, found: found, at: time.Now()})
	}
}

// confirmTruncations counts those that were seen before a lookup began. Had that lookup found
// a new topic, the partition would have been replaced. One that failed excuses no loss.
func (p *partition) confirmTruncations(lookupBegan time.Time) {
	for len(p.truncations) > 0 && p.truncations[0].at.Before(lookupBegan) {
		oldest := p.truncations[0]
		oldest.broker.addAnomalies(p, oldest.found)
		p.truncations = p.truncations[1:]
	}
}
