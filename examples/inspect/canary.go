package main

import (
	"fmt"
	"strconv"

	"example.com/kmon/kmon/canary"
)

func canarySections(c canary.Snapshot) []section {
	heading := "Canary on " + textCell(c.Topic, unknown) + ": "
	if c.NotRunning != "" {
		return []section{{heading + withCause("not running", c.NotRunning), []table{latencyTable(c.Brokers)}}}
	}
	sections := []section{{heading + "median latencies", []table{latencyTable(c.Brokers)}}}
	if estimates := estimateTable(c.Brokers); len(estimates.rows) > 0 {
		sections = append(sections, section{"Estimates, not measurements: where the time of a produce with acks=all goes", []table{estimates}})
	}
	return append(sections, section{heading: uncoveredHeading(c.Uncovered)})
}

func uncoveredHeading(brokers []int32) string {
	switch len(brokers) {
	case 0:
		return "Uncovered brokers: none"
	case 1:
		return fmt.Sprintf("Uncovered brokers: broker %d leads no partition of the topic, so it gets no records", brokers[0])
	default:
		return fmt.Sprintf("Uncovered brokers: %d lead no partition of the topic, so they get no records", brokers)
	}
}

func latencyTable(brokers []canary.Broker) table {
	t := table{columns: []string{
		"BROKER", "PARTITIONS", "CONNECT", "NO-OP", "LEADER-ACK", "FULL-ACK", "END-TO-END",
		"AVAILABILITY", "LOST", "REPEATED", "OUT-OF-ORDER", "FAILURE",
	}}
	for _, b := range brokers {
		ifCovered := func(cell string) string {
			if cell == unknown && len(b.Partitions) == 0 {
				return none
			}
			return cell
		}
		t.rows = append(t.rows, []string{
			numberCell(&b.ID, unknown), strconv.Itoa(len(b.Partitions)), latencyCell(b.Median.Connect), latencyCell(b.Median.NoOp),
			ifCovered(latencyCell(b.Median.LeaderAck)), ifCovered(latencyCell(b.Median.FullAck)),
			ifCovered(latencyCell(b.Median.EndToEnd)), ifCovered(percentCell(b.Availability)),
			numberCell(&b.Lost, unknown), numberCell(&b.Repeated, unknown), numberCell(&b.OutOfOrder, unknown),
			textCell(b.Failure, none),
		})
	}
	return t
}

func estimateTable(brokers []canary.Broker) table {
	t := table{columns: []string{"BROKER", "NETWORK-AND-QUEUES", "LEADER-WRITE", "REPLICATION", "LARGEST"}}
	for _, b := range brokers {
		if e := b.Estimate; e != nil {
			t.rows = append(t.rows, []string{
				numberCell(&b.ID, unknown),
				latencyCell(&e.NetworkAndQueues), latencyCell(&e.LeaderWrite), latencyCell(&e.Replication), e.Largest,
			})
		}
	}
	return t
}

func latencyCell(seconds *float64) string { return decimalCell(seconds, 1000, "%.2fms") }
