package hooks

import (
	"time"

	"example.com/kmon/hooks/internal/producer"
	"example.com/kmon/internal/bridge/detail"
)

func (c *client) senderFacts(details *detail.Client, now time.Time) Sender {
	s := c.producer.Snapshot(now)
	details.Uncompressed = c.settings.Uncompressed
	details.SettledRecords = s.SettledRecords
	details.ThrottledUntil = s.ThrottledUntil
	sender := Sender{
		State:              State(s.State),
		PendingSince:       s.PendingSince,
		InFlight:           s.InFlight,
		BufferedRecords:    s.BufferedRecords,
		MaxBufferedRecords: c.settings.MaxBufferedRecords,
		BufferedBytes:      s.BufferedBytes,
		MaxBufferedBytes:   c.settings.MaxBufferedBytes,
		FullSince:          s.FullSince,
		BlockedSince:       s.BlockedSince,
		Stalled:            publicFailures(s.Stalled),
		Rejected:           convertAll(s.Rejected, publicRejection),
		Truncated:          publicFailures(s.Truncated),
	}
	if t := s.Transaction; t != nil {
		sender.Transaction = new(Failure(t.Failure))
		details.TransactionFinal = t.Final
		details.TransactionTimeout = t.Timeout
	}
	return sender
}

func publicRejection(r producer.Rejection) Rejection {
	return Rejection{Failure: Failure(r.Failure), Share: r.Share}
}
