package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"example.com/kmon/examples/internal/terminal"
)

const (
	// defaultWatch is three of the intervals at which Kafka's clients commit by default.
	defaultWatch = 15 * time.Second
	// samplesPerWatch keeps the load low on a large cluster.
	samplesPerWatch = 5
)

// A result is what -check concludes, of one thing or of all.
type result string

const (
	healthy   result = "healthy"
	undecided result = "undecided"
	trouble   result = "trouble"
)

// A verdict is the outcome of -check. Its result is the worst of its reasons'.
type verdict struct {
	Result  result   `json:"result"`
	Reasons []reason `json:"reasons"` // trouble comes first
}

// A reason is one thing that is not known to be healthy.
type reason struct {
	Result  result `json:"result"`
	Code    string `json:"code"`
	Group   string `json:"group,omitempty"`
	Message string `json:"message"`

	mayPass bool // a later sample may settle it
}

func newVerdict(reasons []reason) *verdict {
	v := &verdict{Result: healthy, Reasons: []reason{}}
	for _, wanted := range []result{trouble, undecided} {
		for _, r := range reasons {
			if r.Result == wanted {
				v.Reasons = append(v.Reasons, r)
			}
		}
	}
	if len(v.Reasons) > 0 {
		v.Result = v.Reasons[0].Result
	}
	return v
}

// check is like sample, but adds a verdict. One sample cannot tell a stuck group from one that is
// catching up, so it samples again for as long as that is in doubt, up to cfg.watch.
func (s *sampler) check(ctx context.Context, cfg config) (snapshot, error) {
	snap, failure := s.sample(ctx)
	judge := newGroupJudge(snap.Groups)
	began := time.Now()
	for {
		if errors.Is(failure, errNoAnswer) {
			return snap, failure
		}
		snap.Check = newVerdict(slices.Concat(
			clusterReasons(snap.Cluster.Checks, s.view.Findings()),
			s.canaryReasons(snap.Canary),
			judge.reasons(snap.Groups),
			sampleReasons(cfg, snap, failure),
		))
		inDoubt := slices.ContainsFunc(snap.Check.Reasons, func(r reason) bool { return r.mayPass })
		if !inDoubt || judge.watchedFor >= cfg.watch {
			return snap, failure
		}
		select {
		case <-ctx.Done():
			return snap, ctx.Err()
		case <-time.After(cfg.watch / samplesPerWatch):
		}
		if elapsed := time.Since(began); elapsed >= cfg.watch {
			judge.watchedFor = elapsed
		}
		snap, failure = s.sample(ctx)
	}
}

// sampleReasons are about what the sample lacks.
func sampleReasons(cfg config, snap snapshot, failure error) []reason {
	switch {
	case failure != nil:
		return []reason{{Result: undecided, Code: "incomplete", Message: "The sample is incomplete, and standard error says why."}}
	case len(cfg.groups) > 0 && len(snap.Groups) == 0:
		return []reason{{Result: undecided, Code: "no_groups", Message: "No group that may be described matches -group-pattern."}}
	default:
		return nil
	}
}

func verdictSection(v verdict) section {
	t := table{columns: []string{"RESULT", "CODE", "GROUP", "REASON"}}
	for _, r := range v.Reasons {
		t.rows = append(t.rows, []string{string(r.Result), textCell(r.Code, unknown), textCell(r.Group, none), terminal.Escape(r.Message)})
	}
	return section{"Check: " + string(v.Result), []table{t}}
}
