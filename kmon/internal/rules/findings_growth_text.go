package rules

import (
	"fmt"
	"strings"

	"example.com/kmon/internal/causes"
	"example.com/kmon/kmon/internal/finding"
	"example.com/kmon/lag"
)

// notableChange is the factor by which a rate that is not the cause must have changed
// for the message to point it out.
const notableChange = 1.25

func growthMessage(condition *finding.Condition, named []*lag.Partition, growth *lag.Growth) string {
	sentences := []string{
		fmt.Sprintf("The consumer keeps falling further behind%s%s.", describePlace(condition), growthReason(growth)),
	}
	for _, hot := range growth.Hot {
		if hot.Topic == condition.Topic {
			sentences = append(sentences, fmt.Sprintf("Partition %d alone gets %s records a second.", hot.Partition, formatRate(hot.ProduceRate)))
		}
	}
	if growth.Now != nil {
		sentences = append(sentences, ratesSentences(growth.Before, growth.Now))
	}
	sentences = append(sentences, backlogSentences(named))
	return strings.Join(sentences, " ")
}

// growthReason returns a clause that begins with a comma, or "" if the rates do not tell.
func growthReason(growth *lag.Growth) string {
	var alsoSlower, alsoBusier bool
	before := growth.Before
	now := growth.Now
	if before != nil && now != nil {
		alsoSlower = notableChange*now.ConsumeRate < before.ConsumeRate && now.Partitions >= before.Partitions
		alsoBusier = now.ProduceRate > notableChange*before.ConsumeRate
	}
	switch cause := growth.Cause; {
	case cause == causes.HotPartition:
		return ", because its traffic is uneven"
	case cause == causes.MoreTraffic && alsoSlower:
		return ", because more records arrive than before, and it also handles fewer"
	case cause == causes.MoreTraffic:
		return ", because more records arrive than before"
	case cause == causes.SlowerHandling && alsoBusier:
		return ", because it handles fewer records than before, and more arrive too"
	case cause == causes.SlowerHandling:
		return ", because it handles fewer records than before"
	default:
		return ""
	}
}

func ratesSentences(before, now *lag.Rates) string {
	text := fmt.Sprintf("In all, it gets %s records a second and handles %s.", formatRate(now.ProduceRate), formatRate(now.ConsumeRate))
	if before == nil {
		return text
	}
	text += fmt.Sprintf(" When it last kept up, it got %s and handled %s.", formatRate(before.ProduceRate), formatRate(before.ConsumeRate))
	if before.Partitions != now.Partitions {
		text += fmt.Sprintf(" Its partitions have gone from %d to %d.", before.Partitions, now.Partitions)
	}
	return text
}

func formatRate(perSecond float64) string {
	switch {
	case perSecond == 0 || perSecond >= 9.95:
		return fmt.Sprintf("%.0f", perSecond)
	case perSecond >= 0.995:
		return fmt.Sprintf("%.1f", perSecond)
	default:
		return fmt.Sprintf("%.2f", perSecond)
	}
}

func backlogSentences(partitions []*lag.Partition) string {
	var unfinished int64
	for _, p := range partitions {
		if p.Stages != nil {
			unfinished += p.Stages.Application
		}
	}
	totals := totalLag(partitions)
	switch {
	case unfinished == 0:
		return totals.sentence()
	case totals.lag == 0:
		return fmt.Sprintf("The application has polled %d records that it has not finished.", unfinished)
	default:
		return fmt.Sprintf("%s The application has polled %d more that it has not finished.", totals.sentence(), unfinished)
	}
}

func growthAdvice(growth *lag.Growth, inGroup bool, owned int) string {
	gainedPartitions := growth.Before != nil && growth.Now != nil && growth.Now.Partitions > growth.Before.Partitions
	switch cause := growth.Cause; {
	case cause == causes.HotPartition:
		return "More consumers cannot help, because only one reads a partition. " +
			"Find the key or the producer that sends so much to it, and spread those records. " +
			"Or handle that partition's records in parallel, where their order allows it."
	case cause == causes.SlowerHandling:
		return "Find what has slowed the handler down before you add capacity: " +
			"a service or database that it calls, a new release, a lack of CPU, or larger records."
	case cause == causes.MoreTraffic && gainedPartitions && inGroup:
		return "This member has gained partitions, so look for members that have left the group, and bring them back. " +
			"Otherwise: " + capacityAdvice(inGroup, owned)
	case cause == causes.MoreTraffic:
		return "Check whether the producers are meant to send this much. If it will last: " + capacityAdvice(inGroup, owned)
	default:
		return "Records arrive faster than they are processed, and the rates do not show what changed. To keep up: " + capacityAdvice(inGroup, owned)
	}
}

// capacityAdvice continues a sentence after a colon.
func capacityAdvice(inGroup bool, owned int) string {
	switch {
	case owned == 1:
		return "make processing faster, handle records in parallel, or spread them over more partitions. " +
			"This consumer has only one partition, which no other can share."
	case !inGroup:
		return "make processing faster, or divide this client's partitions among more clients."
	default:
		return "add members, up to the number of partitions, or make processing faster. " +
			"If each partition already has its own goroutine, more members help only if the process is short of CPU or connections."
	}
}
