package kmon

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/text"
	"example.com/kmon/kmon/health"
)

const (
	// maxLabeledPartitions keeps the attribute short, and steady while a large incident spreads.
	maxLabeledPartitions = 8
	// maxDiagnoses bounds what the folding of series cannot, since a user's Source may give
	// each finding a code or a cause of its own.
	maxDiagnoses = 100
)

// A diagnosis is what a series of kmon.finding.age says beside its place and its severity.
type diagnosis struct {
	code      health.Code
	cause     string
	symptomOf health.Code
}

type diagnosisSet map[diagnosis]bool

// admit returns what stands for a diagnosis. Past maxDiagnoses the cause is folded, and past
// twice as many everything is.
func (known diagnosisSet) admit(d diagnosis) diagnosis {
	if !known[d] && len(known) >= maxDiagnoses {
		d.cause = text.Other
	}
	if !known[d] && len(known) >= 2*maxDiagnoses {
		d = diagnosis{code: text.Other, cause: text.Other}
	}
	known[d] = true
	return d
}

// ageLabels identifies one series of kmon.finding.age. What does not apply is empty.
type ageLabels struct {
	diagnosis
	severity   health.Severity
	cluster    string
	client     string
	group      string
	topic      string
	partitions string
	broker     string
}

// exportAges exports one series for each finding. They must be sorted worst first.
func exportAges(out *metrics.Collection, findings []health.Finding, now time.Time) {
	diagnoses := diagnosisSet{}
	ages := make(map[ageLabels]time.Duration, len(findings))
	order := make([]ageLabels, 0, len(findings))
	folded := map[ageLabels]bool{}
	for _, f := range findings {
		labels := ageLabelsOf(f)
		if admitted := diagnoses.admit(labels.diagnosis); admitted != labels.diagnosis {
			folded[labels] = true
			labels.diagnosis = admitted
		}
		if _, seen := ages[labels]; !seen {
			order = append(order, labels)
		}
		ages[labels] = max(ages[labels], now.Sub(f.Since))
	}
	out.Folded(metrics.FindingAge, len(folded))
	for _, labels := range order {
		trouble := uint8(labels.severity)
		out.Ranked(metrics.FindingAge, labels.series(), ages[labels].Seconds(), metrics.Trouble{Own: trouble, Group: trouble})
	}
}

func ageLabelsOf(f health.Finding) ageLabels {
	labels := ageLabels{
		diagnosis: diagnosis{
			code:      f.Code,
			cause:     text.Clean(f.Cause),
			symptomOf: health.Code(text.Clean(string(f.SymptomOf))),
		},
		severity:   f.Severity,
		cluster:    f.Cluster,
		client:     f.Client,
		group:      text.Clean(f.Group),
		topic:      text.Clean(f.Topic),
		partitions: partitionsLabel(f.Partitions),
	}
	// A seed broker has a negative ID, which means nothing to the cluster.
	if f.Broker != nil && *f.Broker >= 0 {
		labels.broker = strconv.Itoa(int(*f.Broker))
	}
	return labels
}

// partitionsLabel lists the lowest partitions, as in "0,3,7". An ellipsis stands for any others.
func partitionsLabel(partitions []int32) string {
	var words []string
	for _, p := range slices.Sorted(slices.Values(partitions)) {
		if len(words) == maxLabeledPartitions {
			words = append(words, "...")
			break
		}
		words = append(words, strconv.Itoa(int(p)))
	}
	return strings.Join(words, ",")
}

func (l ageLabels) series() *metrics.Series {
	return metrics.NewSeries(
		metrics.KeyCode.String(string(l.code)),
		metrics.KeySeverity.String(l.severity.String()),
		metrics.KeyCause.String(l.cause),
		metrics.KeySymptomOf.String(string(l.symptomOf)),
		metrics.KeyCluster.String(l.cluster),
		metrics.KeyClient.String(l.client),
		metrics.KeyGroup.String(l.group),
		metrics.KeyTopic.String(l.topic),
		metrics.KeyPartition.String(l.partitions),
		metrics.KeyBroker.String(l.broker),
	)
}
