package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

const unknown = "-"

// summarize lays out the metrics as text. Each section is a table of its own.
func summarize(title string, now metricPoints, topics []topic) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	row(table, title)
	row(table)
	writeSender(table, now.of(producerName))
	row(table)
	writeRoundTrips(table, now[produceDuration])
	row(table)
	writeMembers(table, now, topics)
	row(table)
	writeTotals(table, now, topics)
	_ = table.Flush() // a strings.Builder cannot fail
	return text.String()
}

func writeSender(table io.Writer, producer metricPoints) {
	row(table, "CLIENT", "SENDER", "BUFFERED")
	row(table, producerName, liveness(producer[senderAlive]), number(producer[bufferedRecords]))
}

func writeRoundTrips(table io.Writer, roundTrips series) {
	row(table, "BROKER", "REQUESTS", "PRODUCE RTT")
	for _, broker := range roundTrips.labels(brokerKey) {
		own := roundTrips.where(brokerKey, broker)
		row(table, broker, number(own), timing(own))
	}
}

func writeMembers(table io.Writer, now metricPoints, topics []topic) {
	row(table, "MEMBER", "HEARTBEAT", "PARTITIONS", "REBALANCES", "REBALANCE TIME")
	for _, name := range now[heartbeatAlive].labels(clientKey) {
		member := now.of(name)
		var owned []string
		for _, t := range topics {
			owned = append(owned, number(member[partitionsOwned].where(topicKey, t.name)))
		}
		row(table, name, heartbeat(member), strings.Join(owned, " + "), rebalances(member), timing(member[rebalanceDuration]))
	}
}

func writeTotals(table io.Writer, now metricPoints, topics []topic) {
	var sizes []string
	for _, t := range topics {
		sizes = append(sizes, fmt.Sprintf("%s (%d partitions)", t.label, t.partitions))
	}
	row(table, "Topics", strings.Join(sizes, " + "))
	row(table, "Balance", balance(now))
	row(table, "Records", fmt.Sprintf("%.0f sent, %.0f consumed",
		now[sentMessages].where(errorKey, "").total(), now[consumedMessages].total()))

	failures := slices.Concat(now[requestErrors], now[connectErrors])
	if len(failures) == 0 {
		row(table, "Errors", "none")
	}
	heading := "Errors"
	for _, name := range failures.labels(errorKey) {
		row(table, heading, number(failures.where(errorKey, name))+" "+name)
		heading = ""
	}
}

func heartbeat(member metricPoints) string {
	state := liveness(member[heartbeatAlive])
	if age := member[heartbeatAge]; len(age) > 0 {
		return fmt.Sprintf("%s, %.1fs ago", state, age.total())
	}
	return state
}

func rebalances(member metricPoints) string {
	finished := fmt.Sprintf("%.0f", member[rebalanceDuration].total())
	if member[rebalanceAge].total() > 0 {
		return finished + ", 1 running"
	}
	return finished
}

// balance describes the assignment. Only the group's leader exports it, once the group has settled.
func balance(now metricPoints) string {
	if len(now[assignmentUsable]) != 1 {
		return "unknown until the group settles"
	}
	return fmt.Sprintf("spread %s, %s idle, %.0f%% of capacity usable",
		number(now[assignmentSpread]), number(now[assignmentIdle]), 100*now[assignmentUsable].total())
}

func liveness(gauge series) string {
	switch {
	case len(gauge) == 0:
		return unknown
	case gauge.total() == 0:
		return "STUCK"
	}
	return "alive"
}

func number(s series) string {
	if len(s) == 0 {
		return unknown
	}
	return fmt.Sprintf("%.0f", s.total())
}

func timing(histogram series) string {
	if histogram.total() == 0 {
		return unknown
	}
	var sum, longest float64
	for _, p := range histogram {
		sum += p.sum
		longest = max(longest, p.max)
	}
	return fmt.Sprintf("mean %v, max %v", rounded(sum/histogram.total()), rounded(longest))
}

// rounded keeps three significant digits.
func rounded(seconds float64) time.Duration {
	exact := time.Duration(seconds * float64(time.Second))
	unit := time.Nanosecond
	for exact/unit >= 1000 {
		unit *= 10
	}
	return exact.Round(unit)
}

func row(table io.Writer, cells ...string) {
	fmt.Fprintln(table, printable(strings.Join(cells, "\t")))
}
