package hooks

import (
	"time"

	"example.com/kmon/hooks/internal/producer"
)

func (c *client) senderFacts(now time.Time) Sender {
	s := c.producer.Snapshot(now)
	sender := Sender{
		State:              State(s.State),
		PendingSince:       s.PendingSince,
		InFlight:           s.InFlight,
		BufferedRecords:    s.BufferedRecords,
		MaxBufferedRecords: c.settings.MaxBufferedRecords,
		BufferedBytes:      s.BufferedBytes,
		MaxBufferedBytes:   c.settings.MaxBufferedBytes,
		Uncompressed:       c.settings.Uncompressed,
		SettledRecords:     s.SettledRecords,
		ThrottledUntil:     s.ThrottledUntil,
		FullSince:          s.FullSince,
		BlockedSince:       s.BlockedSince,
		Stalled:            publicFailures(s.Stalled),
		Rejected:           convertAll(s.Rejected, publicRejection),
		Truncated:          publicFailures(s.Truncated),
	}
	if t := s.Transaction; t != nil {
		sender.Transaction = new(Failure(t.Failure))
		sender.TransactionFinal = t.Final
		sender.TransactionTimeout = t.Timeout
	}
	return sender
}

func publicRejection(r producer.Rejection) Rejection {
	return Rejection{Failure: Failure(r.Failure), Share: r.Share}
}
