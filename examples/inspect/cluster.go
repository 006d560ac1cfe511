package main

import (
	"slices"
	"strconv"

	"example.com/kmon/examples/internal/plural"
	"example.com/kmon/kmon/cluster"
)

func clusterSection(c clusterState) section {
	if c.Summary == nil {
		return section{"Cluster: " + unknown, []table{brokerTable(c.Brokers), failedCheckTable(c)}}
	}
	heading := "Cluster: " + plural.Count(len(c.Brokers), "broker")
	// A question mark would suggest a fault where the cluster just does not name its controller.
	isWithheld := c.Checks.Quorum.Availability == cluster.Unsupported || c.Checks.Quorum.Availability == cluster.Denied
	if c.Controller != nil || !isWithheld {
		heading += ", controller " + numberCell(c.Controller, unknown)
	}
	totals := table{summaryColumns(), [][]string{summaryCells(*c.Summary)}}
	return section{heading, []table{totals, brokerTable(c.Brokers), failedCheckTable(c)}}
}

func topicSection(c clusterState, topics []cluster.Topic) section {
	t := table{columns: slices.Concat([]string{"TOPIC", "REPLICAS", "MIN-ISR"}, summaryColumns())}
	for _, topic := range topics {
		settings := []string{textCell(topic.Name, `""`), strconv.Itoa(topic.ReplicationFactor), numberCell(topic.MinISR, unknown)}
		t.rows = append(t.rows, slices.Concat(settings, summaryCells(topic.Summary)))
	}
	count := unknown
	if c.Summary != nil {
		count = strconv.Itoa(len(topics))
	}
	return section{"Topics: " + count, []table{t}}
}

func summaryColumns() []string {
	return []string{
		"PARTITIONS", "OFFLINE", "UNDER-REPLICATED", "UNDER-MIN-ISR", "REASSIGNING",
		"PREFERRED", "SPREAD", "LEADER-SKEW", "REPLICA-SKEW", "SIZE", "SIZE-SKEW", "WRITES/S", "RATE-SKEW",
	}
}

func summaryCells(s cluster.Summary) []string {
	return []string{
		strconv.Itoa(s.Partitions), strconv.Itoa(s.Offline), strconv.Itoa(s.UnderReplicated),
		numberCell(s.UnderMinISR, unknown), numberCell(s.Reassigning, unknown),
		percentCell(s.PreferredLeaders), percentCell(s.BrokerSpread), percentCell(s.LeaderSkew), percentCell(s.ReplicaSkew),
		sizeCell(s.SizeBytes), decimalCell(s.SizeSkew, 1, "%.2f"),
		decimalCell(s.WriteRate, 1, "%.1f"), decimalCell(s.RateSkew, 1, "%.2f"),
	}
}

func brokerTable(brokers []cluster.Broker) table {
	t := table{columns: []string{"BROKER", "ADDRESS", "RACK", "ANSWERS", "LEADERS", "REPLICAS", "SIZE", "DISK-USED"}}
	for _, b := range brokers {
		answers := withCause(yesNoCell(b.Answers), b.Cause)
		if !b.Listed {
			answers = "no (unlisted)"
		}
		t.rows = append(t.rows, []string{
			numberCell(&b.ID, unknown), textCell(b.Address, none), textCell(b.Rack, none), answers,
			strconv.Itoa(b.Leaders), strconv.Itoa(b.Replicas), sizeCell(b.SizeBytes), percentCell(b.DiskUsed),
		})
	}
	return t
}

// failedCheckTable explains the question marks in the other tables.
func failedCheckTable(c clusterState) table {
	checks := c.Checks
	t := table{columns: []string{"CHECK", "STATE"}}
	add := func(name string, check cluster.Check) {
		if hasFailed(check) {
			t.rows = append(t.rows, []string{name, withCause(check.Availability, check.Cause)})
		}
	}
	add("metadata", checks.Metadata)
	runsOnZooKeeper := checks.Quorum.Availability == cluster.Unsupported && c.Controller != nil
	if !runsOnZooKeeper {
		add("quorum", checks.Quorum)
	}
	add("reassignments", checks.Reassignments)
	add("topic_configs", checks.TopicConfigs)
	add("log_dirs", checks.LogDirs)
	add("offsets", checks.Offsets)
	return t
}

// hasFailed includes a check that failed only for some brokers or topics.
func hasFailed(check cluster.Check) bool {
	return check.Availability != cluster.Available || check.Cause != ""
}
