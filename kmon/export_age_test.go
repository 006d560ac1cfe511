//go:build synctests

package kmon_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/collected"
	"example.com/kmon/kmon/health"
)

func (s *fixture) attachFindings(findings ...health.Finding) (detach func()) {
	return s.Monitor.Attach(health.SourceFunc(func() []health.Finding { return findings }))
}

func (s *fixture) ages() collected.Points {
	return collected.From(s.t, s.Reader)[metrics.FindingAge.Name]
}

func TestEachActiveFindingHasOneSeriesOfItsAge(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		s.traffic()
		s.RequireQuiet(time.Minute)
		assert.Empty(t, s.ages())

		detach := s.attachFindings(
			health.Finding{
				Code: "disk_slow", Severity: health.Warning, Cause: "busy", SymptomOf: "disk_full", Since: time.Now().Add(-time.Minute),
				Cluster: "east", Client: "writer", Group: billing, Topic: orders, Partitions: []int32{7, 0}, Broker: new(int32(2)),
			},
			health.Finding{Code: "disk_full", Cause: "bad\xff" + strings.Repeat("x", 1000), Partitions: []int32{9, 8, 7, 6, 5, 4, 3, 2, 1}},
		)
		time.Sleep(5 * time.Second)
		require.Len(t, s.ages(), 2)
		s.RequireMetric(metrics.FindingAge.Name, 65,
			attribute.String("kmon.finding.code", "disk_slow"), attribute.String("kmon.finding.severity", "warning"),
			attribute.String("kmon.finding.cause", "busy"), attribute.String("kmon.finding.symptom_of", "disk_full"),
			metrics.KeyCluster.String("east"), metrics.KeyClient.String("writer"), metrics.KeyGroup.String(billing),
			metrics.KeyTopic.String(orders), metrics.KeyPartition.String("0,7"), metrics.KeyBroker.String("2"),
		)
		s.RequireMetric(metrics.FindingAge.Name, 5,
			metrics.KeyPartition.String("1,2,3,4,5,6,7,8,..."), metrics.KeyCause.String("bad\uFFFD"+strings.Repeat("x", 249)+"…"),
		)

		detach()
		assert.Empty(t, s.ages())
	})
}

func TestTheAgesOfManyFindingsAreFoldedAndTheWorstKeepTheirGroups(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		var findings []health.Finding
		for i := range 5000 {
			f := health.Finding{Code: health.GroupStopped, Cause: "no_members", Cluster: "east", Group: fmt.Sprint("group-", i), Topic: orders}
			if i%5 == 0 {
				f.Severity = health.Critical
			}
			findings = append(findings, f)
		}
		s.attachFindings(findings...)

		ages := s.ages()
		assert.Less(t, len(ages), 2000)
		critical := ages.With(metrics.KeySeverity.String("critical"))
		assert.Len(t, critical, 1000)
		assert.Empty(t, critical.With(metrics.KeyGroup.String("_OTHER")))
		assert.Positive(t, s.Metric(metrics.SeriesFolded.Name, metrics.KeyMetric.String(metrics.FindingAge.Name)))
	})
}

func TestTheAgesAreBoundedIfEachFindingHasACauseOfItsOwn(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		var findings []health.Finding
		for i := range 5000 {
			findings = append(findings, health.Finding{Code: "order_lost", Severity: health.Warning, Cause: fmt.Sprint(i), Topic: fmt.Sprint(i)})
		}
		s.attachFindings(findings...)
		assert.Less(t, len(s.ages()), 2000)
		assert.Len(t, s.ages().With(metrics.KeyCode.String("order_lost")), len(s.ages()), "the code still routes the alert")
	})
}

func TestCausesPastTheLimitAreReportedAsFolded(t *testing.T) {
	withFixture(t, func(t *testing.T, s *fixture) {
		var findings []health.Finding
		for i := range 103 {
			findings = append(findings, health.Finding{Code: "order_lost", Severity: health.Warning, Cause: fmt.Sprint(i), Topic: fmt.Sprint(i)})
		}
		s.attachFindings(findings...)
		require.Len(t, s.ages().With(metrics.KeyCause.String("_OTHER")), 3)
		s.RequireMetric(metrics.SeriesFolded.Name, 3, metrics.KeyMetric.String(metrics.FindingAge.Name))
	})
}
