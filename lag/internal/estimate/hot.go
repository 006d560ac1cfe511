package estimate

const (
	// hotFactor is how many times the mean traffic of its topic's other partitions a
	// hot partition has, at least.
	hotFactor = 2
	// maxHot is how many partitions can be hot. More than that are the ordinary load.
	maxHot = 4
	// hotLeeway eases the tests for a partition that is hot already, so that one near
	// a limit does not keep crossing it.
	hotLeeway = 1.25
)

// A Load is the state of one of a consumer's partitions.
type Load struct {
	Topic   string
	Traffic float64 // in offsets per second
	// Behind is true if more than a minute's traffic waits.
	Behind bool
	// Queued is true if the application itself keeps the records waiting: it has paused
	// the partition, or has polled more than a minute's traffic and not finished it.
	Queued bool
	WasHot bool
}

// Hot returns the indexes of the partitions that get far more than the others of
// their topic, and more than the consumer could handle if it had no other.
// handled is the rate of the whole consumer.
//
// Which partitions lag proves nothing by itself. A loop that serves them in turn lets
// the busiest lag first, although it might well cope with that one alone.
func Hot(loads []Load, handled float64) []int {
	busy := busyPartitions(loads)
	behind := 0
	for _, load := range loads {
		if load.Behind {
			behind++
		}
	}

	var hot []int
	var otherTraffic float64
	leeway := 1.0
	for i, load := range loads {
		exceedsConsumer := load.easedTraffic() > handled
		// Several partitions that are behind may be sharing their workers.
		aloneBehind := load.Behind && behind == 1
		exceedsOwnWorker := aloneBehind && (load.Queued || load.WasHot)
		isHot := busy[i] && (exceedsConsumer || exceedsOwnWorker)
		if !isHot {
			otherTraffic += load.Traffic
			continue
		}
		hot = append(hot, i)
		if load.WasHot {
			leeway = hotLeeway
		}
	}
	// If the other partitions alone are too much, more members would help after all.
	if len(hot) > maxHot || otherTraffic > leeway*handled {
		return nil
	}
	return hot
}

func (l Load) easedTraffic() float64 {
	if l.WasHot {
		return hotLeeway * l.Traffic
	}
	return l.Traffic
}

// busyPartitions reports for each load whether it stands out in its topic. The only
// partition that a consumer has of a topic cannot.
func busyPartitions(loads []Load) []bool {
	traffic := map[string]float64{}
	count := map[string]int{}
	for _, load := range loads {
		traffic[load.Topic] += load.Traffic
		count[load.Topic]++
	}
	busy := make([]bool, len(loads))
	for i, load := range loads {
		if others := count[load.Topic] - 1; others > 0 {
			meanOfOthers := (traffic[load.Topic] - load.Traffic) / float64(others)
			busy[i] = load.easedTraffic() > hotFactor*meanOfOthers
		}
	}
	return busy
}
