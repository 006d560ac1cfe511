// Package tracking carries the clients' job trackers from hooks, which feeds them, to the Monitor, which hands them out.
package tracking

import (
	"log/slog"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/jobs"
)

// A Source knows the clients. *hooks.Tracker is one.
type Source interface{ tracking() []Client }

// A Feed is embedded to make a Source, with no method in the public API.
type Feed func() []Client

func (f Feed) tracking() []Client { return f() }

// Read returns the open clients.
func Read(s Source) []Client { return s.tracking() }

// A Client is one whose records are tracked, or can be.
type Client struct {
	Name   string
	Client *kgo.Client
	// Tracker is nil before the first call of Track, which makes it.
	Tracker *jobs.Tracker
	Track   func(logger func() *slog.Logger) *jobs.Tracker
}
