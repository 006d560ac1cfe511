package page

import (
	"cmp"
	"math"
	"slices"

	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

// How many items of each list the page shows. The JSON report has them all.
const (
	maxFindings        = 50
	maxClients         = 20
	maxPartitions      = 20
	maxMembers         = 30
	maxRebalances      = 6
	maxGroups          = 50
	maxGroupPartitions = 5
	maxTopics          = 15
	maxAdvice          = 30
)

// Top is the part of a list that is shown.
type Top[T any] struct {
	Items []T
	More  int64 // how many items were left out
}

func top[T any](items []T, n int) Top[T] {
	n = min(n, len(items))
	return Top[T]{Items: items[:n], More: int64(len(items) - n)}
}

// sortedTop returns the first n items in the order of compare. It sorts pointers,
// so the caller's slice is not changed.
func sortedTop[T any](items []T, n int, compare func(a, b *T) int) Top[*T] {
	sorted := make([]*T, len(items))
	for i := range items {
		sorted[i] = &items[i]
	}
	slices.SortStableFunc(sorted, compare)
	return top(sorted, n)
}

// TopFindings returns the first findings in the Report's order, which puts causes before symptoms.
func (d *Data) TopFindings() Top[health.Finding] { return top(d.Findings, maxFindings) }

// TopAdvice returns the first advice, in the order given.
func (d *Data) TopAdvice() Top[health.Advice] { return top(d.Advice, maxAdvice) }

// WorstClients returns the clients with the most severe findings first.
func (d *Data) WorstClients() Top[*Client] {
	worst := map[string]health.Severity{}
	for _, f := range d.Findings {
		worst[f.Client] = max(worst[f.Client], f.Severity)
	}
	return sortedTop(d.Clients, maxClients, func(a, b *Client) int { return cmp.Compare(worst[b.Name], worst[a.Name]) })
}

func worstPartitions(partitions []lag.Partition) Top[*lag.Partition] {
	return sortedTop(partitions, maxPartitions, func(a, b *lag.Partition) int {
		return cmp.Or(
			cmp.Compare(statusRank(b.Status), statusRank(a.Status)),
			descending(a.Lag, b.Lag), descending(a.TimeLag, b.TimeLag), descending(a.CommittedLag, b.CommittedLag),
		)
	})
}

func worstTopics(topics []cluster.Topic) Top[*cluster.Topic] {
	return sortedTop(topics, maxTopics, func(a, b *cluster.Topic) int {
		return cmp.Or(cmp.Compare(b.Offline, a.Offline), cmp.Compare(b.UnderReplicated, a.UnderReplicated), descending(a.SizeBytes, b.SizeBytes))
	})
}

// statusRank is higher for a worse status. It is the same for ok and unknown, which
// the comparison of their lags then tells apart.
func statusRank(s lag.Status) int {
	return slices.Index([]lag.Status{lag.Rewound, lag.FallingBehind, lag.Stopped, lag.Stalled}, s)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

// descending orders the greatest value first. An unknown value comes just before 0.
func descending[T int64 | lag.Seconds](a, b *T) int {
	value := func(v *T) float64 {
		if v == nil {
			return math.SmallestNonzeroFloat64
		}
		return float64(*v)
	}
	return cmp.Compare(value(b), value(a))
}
