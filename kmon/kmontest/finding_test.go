//go:build synctests

package kmontest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
)

const ownCode health.Code = "disk_full"

// A findingFixture is a Kit that waits a minute, and whose failures are recorded.
type findingFixture struct {
	*kmontest.Kit
	failure func(func()) string
	start   time.Time
}

func withFindingFixture(t *testing.T, name string, test func(*testing.T, findingFixture)) {
	t.Run(name, func(t *testing.T) {
		kmontest.Virtual(t, func(t *testing.T) {
			r := &recorder{TB: t}
			test(t, findingFixture{kmontest.New(r, kmontest.WithWaitTimeout(time.Minute)), r.failure, time.Now()})
		})
	})
}

// report has the Monitor show a finding between two times, counted from the start.
func (b findingFixture) report(code health.Code, severity health.Severity, from, until time.Duration) {
	b.Monitor.Attach(health.SourceFunc(func() []health.Finding {
		if age := time.Since(b.start); age < from || age >= until {
			return nil
		}
		return []health.Finding{{Code: code, Severity: severity, Cause: "staged", Topic: severity.String()}}
	}))
}

func (b findingFixture) took(t *testing.T, d time.Duration) {
	t.Helper()
	assert.WithinRange(t, time.Now(), b.start.Add(d), b.start.Add(d+2*time.Second))
}

func TestWaitFinding(t *testing.T) {
	withFindingFixture(t, "waits for its code", func(t *testing.T, b findingFixture) {
		b.report(ownCode, health.Critical, 0, time.Hour)
		b.report(health.Throttled, health.Info, 40*time.Second, time.Hour)
		assert.Empty(t, b.failure(func() { assert.Equal(t, health.Throttled, b.WaitFinding(health.Throttled).Code) }))
		b.took(t, 40*time.Second)
	})
	withFindingFixture(t, "returns the first of several", func(t *testing.T, b findingFixture) {
		b.report(ownCode, health.Info, 0, time.Hour)
		b.report(ownCode, health.Critical, 0, time.Hour)
		time.Sleep(5 * time.Second)
		assert.Empty(t, b.failure(func() { assert.Equal(t, health.Critical, b.WaitFinding(ownCode).Severity) }))
	})
	withFindingFixture(t, "says that there was nothing", func(t *testing.T, b findingFixture) {
		assert.Equal(t, "kmontest: WaitFinding: after 1m0s: there is no throttled; there are no findings",
			b.failure(func() { b.WaitFinding(health.Throttled) }))
		b.took(t, time.Minute)
	})
	withFindingFixture(t, "prints what was there", func(t *testing.T, b findingFixture) {
		b.report(ownCode, health.Warning, 0, time.Hour)
		b.report(health.Throttled, health.Info, 0, time.Hour)
		assert.Regexp(t, `no disk_ful; the findings are:\n\twarning disk_full cause="staged".*\n\tinfo throttled`,
			b.failure(func() { b.WaitFinding("disk_ful") }))
	})
}

func TestWaitCleared(t *testing.T) {
	for _, code := range []health.Code{health.Throttled, ownCode} {
		withFindingFixture(t, "waits for the last "+string(code), func(t *testing.T, b findingFixture) {
			b.report(code, health.Warning, 0, 20*time.Second)
			b.report(code, health.Info, 0, 40*time.Second)
			b.report(health.FetchFailing, health.Critical, 0, time.Hour)
			time.Sleep(5 * time.Second)
			assert.Empty(t, b.failure(func() { b.WaitCleared(code) }))
			b.took(t, 40*time.Second)
		})
	}
	withFindingFixture(t, "passes for an absent code of kmon's", func(t *testing.T, b findingFixture) {
		assert.Empty(t, b.failure(func() { b.WaitCleared(health.Throttled) }))
		b.took(t, 0)
	})
	withFindingFixture(t, "prints what lasts", func(t *testing.T, b findingFixture) {
		b.report(ownCode, health.Warning, 0, time.Hour)
		time.Sleep(5 * time.Second)
		assert.Contains(t, b.failure(func() { b.WaitCleared(ownCode) }),
			"after 1m0s: disk_full has not cleared; the findings are:\n\twarning disk_full")
	})
	withFindingFixture(t, "refuses a misspelling", func(t *testing.T, b findingFixture) {
		b.report(health.Throttled, health.Warning, 0, time.Hour)
		time.Sleep(5 * time.Second)
		assert.Contains(t, b.failure(func() { b.WaitCleared("throtled") }),
			"\"throtled\" is not a code of kmon's; the findings are:\n\twarning throttled")
		b.took(t, 5*time.Second)
	})
}

func TestRequireQuiet(t *testing.T) {
	withFindingFixture(t, "allows info, and what came before", func(t *testing.T, b findingFixture) {
		b.report(ownCode, health.Info, 0, time.Hour)
		b.report(health.Throttled, health.Critical, 0, 5*time.Second)
		time.Sleep(10 * time.Second)
		assert.Empty(t, b.failure(func() { b.RequireQuiet(10 * time.Minute) }))
		b.took(t, 10*time.Minute+10*time.Second)
	})
	for _, severity := range []health.Severity{health.Warning, health.Critical} {
		withFindingFixture(t, "stops at a brief "+severity.String(), func(t *testing.T, b findingFixture) {
			b.report(ownCode, severity, 5*time.Minute, 5*time.Minute+3*time.Second)
			assert.Regexp(t, `^kmontest: RequireQuiet: after 5m[01]s: `+severity.String()+` disk_full cause="staged"`,
				b.failure(func() { b.RequireQuiet(time.Hour) }))
			b.took(t, 5*time.Minute)
		})
	}
	withFindingFixture(t, "sees info turn into a warning", func(t *testing.T, b findingFixture) {
		b.Monitor.Attach(health.SourceFunc(func() []health.Finding {
			if time.Since(b.start) < time.Minute {
				return []health.Finding{{Code: ownCode, Severity: health.Info}}
			}
			return []health.Finding{{Code: ownCode, Severity: health.Warning}}
		}))
		assert.Contains(t, b.failure(func() { b.RequireQuiet(time.Hour) }), "warning disk_full")
		b.took(t, time.Minute)
	})
	withFindingFixture(t, "sees what is already there", func(t *testing.T, b findingFixture) {
		b.report(ownCode, health.Warning, 0, time.Hour)
		time.Sleep(5 * time.Second)
		for _, d := range []time.Duration{0, time.Hour} {
			assert.Contains(t, b.failure(func() { b.RequireQuiet(d) }), "after 0s: warning disk_full")
		}
	})
}
