package kmon

import "example.com/kmon/hooks"

// A Report is what a Monitor knows at one moment.
type Report struct {
	// Clients are the open ones, sorted by name.
	Clients []Client `json:"clients"`
}

// A Client is one client's part of a Report.
type Client struct {
	hooks.Facts
}

// Report returns a copy of the present state. It does no I/O and never waits
// for a broker.
func (m *Monitor) Report() Report {
	r := Report{Clients: []Client{}}
	for _, f := range m.tracker.Facts() {
		r.Clients = append(r.Clients, Client{Facts: f})
	}
	return r
}
