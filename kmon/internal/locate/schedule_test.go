package locate

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/kmon/health"
)

// A script drives a Schedule as a Monitor does.
type script struct {
	Schedule
	now   time.Time
	shown []health.Finding
}

func newScript() *script { return &script{now: time.Unix(1e9, 0)} }

func (s *script) evaluate(findings ...health.Finding) []health.Finding {
	locatable := func(code health.Code) bool { return code == health.PromiseBlocked }
	s.shown = s.Apply(slices.Clone(findings), s.shown, locatable, s.now)
	return s.shown
}

func (s *script) end(searches []*Search, took time.Duration, location string) {
	s.now = s.now.Add(took)
	s.End(searches, slices.Repeat([]Result{{Location: location}}, len(searches)), s.now)
}

// awaitProfile returns how long it took for one to be due.
func (s *script) awaitProfile() ([]*Search, time.Duration) {
	for start := s.now; ; s.now = s.now.Add(100 * time.Millisecond) {
		if searches := s.Start(s.now); searches != nil {
			return searches, s.now.Sub(start)
		}
	}
}

func blocked(client string) health.Finding {
	return health.Finding{Code: health.PromiseBlocked, Client: client}
}

func TestOtherFindingsCauseNoProfile(t *testing.T) {
	s := newScript()
	assert.Len(t, s.evaluate(health.Finding{Code: health.Throttled}), 1)
	assert.Empty(t, s.Start(s.now))

	s.evaluate(blocked("a"))
	s.evaluate()
	assert.Empty(t, s.Start(s.now), "it has cleared")
}

func TestANewFindingAndItsSymptomsWaitForTheProfile(t *testing.T) {
	s := newScript()
	symptom := health.Finding{Code: health.ProduceBufferFull, Client: "a", SymptomOf: health.PromiseBlocked}
	unrelated := health.Finding{Code: health.Throttled, Client: "a"}
	assert.Equal(t, []health.Finding{unrelated}, s.evaluate(blocked("a"), symptom, unrelated))

	s.end(s.Start(s.now), 0, "here")
	shown := s.evaluate(blocked("a"), symptom, unrelated)
	require.Len(t, shown, 3)
	assert.Equal(t, "here", shown[0].Location)
}

func TestAProfileThatNeverEndsHidesNoFinding(t *testing.T) {
	s := newScript()
	s.evaluate(blocked("a"))
	require.NotEmpty(t, s.Start(s.now))
	s.now = s.now.Add(maxHold)
	assert.Len(t, s.evaluate(blocked("a")), 1)
	assert.Empty(t, s.Start(s.now), "profiles do not overlap")
}

func TestAFindingIsNotServedFromAnEarlierProfile(t *testing.T) {
	s := newScript()
	s.evaluate(blocked("a"))
	searches := s.Start(s.now)
	s.evaluate(blocked("a"), blocked("b"))
	s.end(searches, 0, "here")
	assert.Len(t, s.evaluate(blocked("a"), blocked("b")), 1)
}

func TestTheRateFollowsTheCost(t *testing.T) {
	for took, want := range map[time.Duration]struct{ forNew, forRefresh time.Duration }{
		0:                      {time.Second, 15 * time.Second},
		500 * time.Millisecond: {5 * time.Second, 50 * time.Second},
	} {
		s := newScript()
		s.evaluate(blocked("a"))
		s.end(s.Start(s.now), took, "here")
		searches, waited := s.awaitProfile()
		assert.Equal(t, want.forRefresh, took+waited)

		s.end(searches, took, "there")
		assert.Equal(t, "there", s.evaluate(blocked("a"), blocked("b"))[0].Location)
		_, waited = s.awaitProfile()
		assert.Equal(t, want.forNew, took+waited)
	}
}

func TestALocationDoesNotOutliveItsBlockage(t *testing.T) {
	for name, change := range map[string]func(*health.Finding){
		"cause":     func(f *health.Finding) { f.Cause = "other" },
		"offset":    func(f *health.Finding) { f.Offset = new(int64(8)) },
		"partition": func(f *health.Finding) { f.Partitions = []int32{2, 1} },
		"start":     func(f *health.Finding) { f.Since = time.Unix(1e9+1, 0) },
	} {
		s := newScript()
		f := blocked("a")
		f.Offset = new(int64(7))
		f.Partitions = []int32{1, 2}
		s.evaluate(f)
		s.end(s.Start(s.now), 0, "here")
		require.Equal(t, "here", s.evaluate(f)[0].Location, name)

		searches, _ := s.awaitProfile()
		change(&f)
		assert.Equal(t, []health.Finding{f}, s.evaluate(f), name)
		s.end(searches, 0, "stale")
		assert.Equal(t, []health.Finding{f}, s.evaluate(f), name)
	}
}
