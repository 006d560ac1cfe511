// Package tracking carries a client's job tracker from hooks, which feeds it, to the Monitor, which hands it out.
package tracking

import (
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/jobs"
)

// A Source knows the clients. *hooks.Tracker is one.
type Source interface{ tracking() Feed }

// A Feed is embedded to make a Source, with no method in the public API.
type Feed func(cl *kgo.Client, onPanic func(jobs.Panic)) (*jobs.Tracker, error)

func (f Feed) tracking() Feed { return f }

// Track returns the client's job tracker, which the first call makes.
func Track(s Source, cl *kgo.Client, onPanic func(jobs.Panic)) (*jobs.Tracker, error) {
	return s.tracking()(cl, onPanic)
}
