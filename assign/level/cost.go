package level

import "example.com/kmon/internal/side"

const (
	fitSweeps = 30
	// priorWeight is the share of a topic's evidence that its last cost gets. It
	// settles topics that are only ever seen together.
	priorWeight = 0.02
	// cheapest is the least cost, as a share of the average: no record is free.
	cheapest = 0.001
)

// costs are the seconds that a typical member spends on a record.
type costs struct {
	byTopic map[string]float64
	average float64                    // for a topic that no busy member has read
	dear    map[side.Partition]float64 // how many times its topic's cost a partition has
}

func (c costs) of(p side.Partition) float64 { return c.ofTopic(p.Topic) * c.factor(p) }

func (c costs) factor(p side.Partition) float64 { return max(1, c.dear[p]) }

func (c costs) ofTopic(topic string) float64 {
	if cost, known := c.byTopic[topic]; known {
		return cost
	}
	return c.average
}

func (c costs) work(ss ...span) (work float64) {
	for _, s := range ss {
		for _, r := range s.records {
			work += c.of(r.partition) * r.count
		}
	}
	return work
}

// pace returns the work done per second in spans.
func (c costs) pace(ss spans) float64 { return c.work(ss...) / ss.length().Seconds() }

// leastPace allows for the first commit of the spans to have been seen a whole sample late.
func (c costs) leastPace(ss spans) float64 {
	return c.work(ss...) / (ss.length() + sampleInterval).Seconds()
}

// fitCosts finds by least squares the costs with which the records of each busy
// span add up to its length. It adjusts one topic at a time, starting from the
// last fit.
func fitCosts(busy spans, last costs) costs {
	type entry struct {
		span  int
		count float64
	}
	var (
		topics  []string
		columns = map[string][]entry{}
		records float64
	)
	for i, s := range busy {
		for _, r := range s.records {
			topic := r.partition.Topic
			count := r.count * last.factor(r.partition)
			column := columns[topic]
			if column == nil {
				topics = append(topics, topic)
			}
			if column == nil || column[len(column)-1].span != i {
				column = append(column, entry{span: i})
			}
			column[len(column)-1].count += count
			columns[topic] = column
			records += count
		}
	}
	if records == 0 {
		return costs{}
	}
	prior := costs{byTopic: last.byTopic, average: busy.length().Seconds() / records}
	fit := costs{byTopic: make(map[string]float64, len(topics)), average: prior.average, dear: last.dear}

	unexplained := make([]float64, len(busy))
	for i, s := range busy {
		unexplained[i] = s.length.Seconds()
	}
	adjust := func(topic string, cost float64) {
		change := cost - fit.byTopic[topic]
		for _, e := range columns[topic] {
			unexplained[e.span] -= change * e.count
		}
		fit.byTopic[topic] = cost
	}
	for _, topic := range topics {
		adjust(topic, prior.ofTopic(topic))
	}
	for range fitSweeps {
		for _, topic := range topics {
			var pull, evidence float64
			for _, e := range columns[topic] {
				pull += e.count * unexplained[e.span]
				evidence += e.count * e.count
			}
			best := fit.byTopic[topic] + pull/evidence
			adjust(topic, max((best+priorWeight*prior.ofTopic(topic))/(1+priorWeight), cheapest*fit.average))
		}
	}
	return fit
}
