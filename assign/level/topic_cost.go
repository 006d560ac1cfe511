package level

const (
	// fitIterations is how many times a fit adjusts each topic's cost.
	fitIterations = 30
	// priorWeight is the weight of a topic's previous cost, relative to that of the
	// new evidence. It decides the costs of topics that are only ever seen together.
	priorWeight = 0.02
	// minCostShare is the lowest cost of a topic, as a share of the average cost.
	// No record is free.
	minCostShare = 0.001
)

// fitTopicCosts estimates each topic's cost from the periods in which members were
// behind. Such a member works all the time, so the costs of a period's records
// should add up to its duration. The fit is by least squares. It starts from the
// previous costs and adjusts one topic at a time.
func fitTopicCosts(busy workPeriods, previous recordCosts) recordCosts {
	var (
		topics  []string // in order of first appearance
		counts  = map[string]periodCounts{}
		records float64
	)
	for i, period := range busy {
		for _, committed := range period.committed {
			topic := committed.partition.Topic
			if counts[topic] == nil {
				topics = append(topics, topic)
			}
			count := committed.count * previous.factor(committed.partition)
			counts[topic] = counts[topic].with(i, count)
			records += count
		}
	}
	if records == 0 {
		return recordCosts{}
	}
	average := busy.duration().Seconds() / records
	prior := recordCosts{byTopic: previous.byTopic, average: average}

	costs := make(map[string]float64, len(topics))
	// residuals has, for each period, the seconds that its records do not account
	// for at the present costs, which start at 0.
	residuals := make([]float64, len(busy))
	for i, period := range busy {
		residuals[i] = period.duration.Seconds()
	}
	setCost := func(topic string, cost float64) {
		change := cost - costs[topic]
		for _, c := range counts[topic] {
			residuals[c.period] -= change * c.count
		}
		costs[topic] = cost
	}

	for _, topic := range topics {
		setCost(topic, prior.ofTopic(topic))
	}
	for range fitIterations {
		for _, topic := range topics {
			best := costs[topic] + counts[topic].bestCostChange(residuals)
			blended := (best + priorWeight*prior.ofTopic(topic)) / (1 + priorWeight)
			setCost(topic, max(blended, minCostShare*average))
		}
	}
	return recordCosts{byTopic: costs, average: average, partitionFactors: previous.partitionFactors}
}

// periodCounts are one topic's records in each period that has any, in order of period.
type periodCounts []periodCount

type periodCount struct {
	period int     // an index of the periods that are being fitted
	count  float64 // each record is weighted by its partition's cost factor
}

// with adds records to a period, which must not be earlier than the last one.
func (counts periodCounts) with(period int, count float64) periodCounts {
	if len(counts) == 0 || counts[len(counts)-1].period != period {
		counts = append(counts, periodCount{period: period})
	}
	counts[len(counts)-1].count += count
	return counts
}

// bestCostChange returns the change in the topic's cost that minimizes the squared
// residuals while the other topics' costs stay as they are.
func (counts periodCounts) bestCostChange(residuals []float64) float64 {
	var weightedResiduals, squaredCounts float64
	for _, c := range counts {
		weightedResiduals += c.count * residuals[c.period]
		squaredCounts += c.count * c.count
	}
	return weightedResiduals / squaredCounts
}
