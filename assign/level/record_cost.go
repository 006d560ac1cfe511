package level

import "example.com/kmon/internal/side"

// recordCosts are the seconds that a typical member spends on one record. They turn
// counts of records into work. In the zero value, every record costs nothing.
type recordCosts struct {
	byTopic map[string]float64
	average float64 // over all records; the cost of a topic that is not in byTopic
	// partitionFactors has the partitions whose records are more expensive than the
	// rest of their topic's, each with the ratio of the two costs.
	partitionFactors map[side.Partition]float64
}

func (c recordCosts) ofTopic(topic string) float64 {
	if cost, known := c.byTopic[topic]; known {
		return cost
	}
	return c.average
}

// factor returns a partition's cost over its topic's, which is 1 for most partitions.
func (c recordCosts) factor(partition side.Partition) float64 {
	return max(1, c.partitionFactors[partition])
}

func (c recordCosts) ofPartition(partition side.Partition) float64 {
	return c.ofTopic(partition.Topic) * c.factor(partition)
}

// work returns the work that was committed in the periods.
func (c recordCosts) work(periods ...workPeriod) float64 {
	var work float64
	for _, period := range periods {
		for _, records := range period.committed {
			work += c.ofPartition(records.partition) * records.count
		}
	}
	return work
}

// speed returns the work that was committed in each second of the periods.
func (c recordCosts) speed(periods workPeriods) float64 {
	return c.work(periods...) / periods.duration().Seconds()
}

// provenSpeed is a lower bound on speed. It allows for the commit that began the
// periods to have been seen a whole sample interval late.
func (c recordCosts) provenSpeed(periods workPeriods) float64 {
	return c.work(periods...) / (periods.duration() + sampleInterval).Seconds()
}
