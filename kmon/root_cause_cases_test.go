//go:build synctests

package kmon_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/test/loops"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

// The alert rules wait for a minute before they take a finding for a cause, and merge the
// causes that lie in Kafka. So anything else that lasts would alert each service's team.
func TestAFaultOfKafkaIsTheOnlyLastingCause(t *testing.T) {
	for code, fail := range map[health.Code]func(*fixture) *kmontest.Fault{
		health.CommitFailing:     func(s *fixture) *kmontest.Fault { return s.FailCommits(billing, kerr.CoordinatorNotAvailable) },
		health.BrokerUnreachable: func(s *fixture) *kmontest.Fault { return s.SilenceBroker(s.Kfake().CoordinatorFor(billing)) },
	} {
		t.Run(string(code), func(t *testing.T) {
			withEachStyle(t, func(t *testing.T, s *fixture, style loops.Style) {
				s.startLoop("first", loops.Config{Style: style})
				s.traffic()
				s.RequireQuiet(time.Minute)
				fault := fail(s)
				time.Sleep(20 * time.Second)
				s.startLoop("second", loops.Config{Style: style})

				longest := s.longestCauses(10 * time.Minute)
				require.Greater(t, longest[code], 2*time.Minute)
				delete(longest, code)
				assertBrief(t, longest)

				fault.Undo()
				longest = s.longestCauses(10 * time.Minute)
				delete(longest, code)
				assertBrief(t, longest)
			}, withLimit)
		})
	}
}

func assertBrief(t *testing.T, longest map[health.Code]time.Duration) {
	t.Helper()
	for code, lasted := range longest {
		assert.Less(t, lasted, time.Minute, code)
	}
}

// longestCauses returns for how long in a row each code, as a warning or worse, was no symptom.
func (s *fixture) longestCauses(d time.Duration) map[health.Code]time.Duration {
	const step = 5 * time.Second
	longest := map[health.Code]time.Duration{}
	var before map[health.Code]time.Duration
	for range d / step {
		time.Sleep(step)
		now := map[health.Code]time.Duration{}
		for _, f := range s.Monitor.Report().Findings {
			if f.SymptomOf == "" && f.Severity > health.Info {
				now[f.Code] = before[f.Code] + step
				longest[f.Code] = max(longest[f.Code], now[f.Code])
			}
		}
		before = now
	}
	return longest
}
