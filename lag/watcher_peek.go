package lag

import (
	"context"
	"maps"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/side"
)

// A peek is a Fetch request of which only the batch headers are read. These limit the
// peeks at one leader in one call of measure. What is left waits for the next cycle.
const (
	// extraPeeks are allowed beyond one for each group that shares a partition.
	extraPeeks      = 12
	peekBudgetBytes = 8 * side.PeekBytes
)

// peekAndEvaluate peeks at a leader's partitions until each has what its status needs,
// and evaluates each as soon as it has.
func (c *cycle) peekAndEvaluate(ctx context.Context, leader kmsg.Requestor, layout side.Layout, sampled measurements) {
	pending := maps.Clone(sampled)
	mostGroups := 0
	for _, ofPartition := range pending {
		mostGroups = max(mostGroups, len(ofPartition))
	}
	peeksLeft := mostGroups + extraPeeks
	bytesLeft := peekBudgetBytes
	for {
		mayPeek := peeksLeft > 0 && bytesLeft > 0
		spans, edge := c.evaluateOrPlanPeek(pending, mayPeek)
		if len(spans) == 0 {
			return
		}
		answers := side.PeekSpans(ctx, leader, layout, spans, edge)
		peeksLeft--
		responseBytes := 0
		for _, answer := range answers {
			responseBytes += answer.Sent
			if answer.Cause == causes.NoResponse {
				peeksLeft = 0 // a frozen leader is waited for only once
			}
		}
		bytesLeft -= responseBytes
		c.recordPeek(pending, spans, edge, answers, responseBytes)
	}
}

// evaluateOrPlanPeek evaluates the partitions that need no peek, or all of them if
// mayPeek is false, and removes those from pending. It returns what to peek at next for
// the rest. A Fetch can name a partition only once and has one isolation level, so groups
// that need different offsets of one partition, or different edges, take turns.
func (c *cycle) evaluateOrPlanPeek(pending measurements, mayPeek bool) (spans map[side.Partition]side.Span, edge side.Edge) {
	spans = map[side.Partition]side.Span{}
	c.update(func() {
		for name, ofPartition := range pending {
			var waiting []measurement
			for _, m := range ofPartition {
				search := m.partition.searchToPeekFor(c.interval)
				if search == nil || !mayPeek {
					m.partition.evaluate(c.interval)
					continue
				}
				if len(spans) == 0 {
					edge = m.sample.edge()
				}
				if m.sample.edge() == edge {
					spans[name] = search.nextSpan()
				}
				waiting = append(waiting, m)
			}
			if len(waiting) == 0 {
				delete(pending, name)
			} else {
				pending[name] = waiting
			}
		}
	})
	return spans, edge
}

// recordPeek gives each answer to every group that was waiting for that offset.
func (c *cycle) recordPeek(
	pending measurements,
	spans map[side.Partition]side.Span,
	edge side.Edge,
	answers map[side.Partition]side.PeekResult,
	responseBytes int,
) {
	c.update(func() {
		for name, span := range spans {
			for _, m := range pending[name] {
				search := m.partition.searchToPeekFor(c.interval)
				if search != nil && search.next == span.Offset && m.sample.edge() == edge {
					search.recordPeek(span, answers[name], responseBytes, &m.sample)
					m.partition.checkTimestamp(search)
				}
			}
		}
	})
}
