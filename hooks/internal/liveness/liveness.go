// Package liveness has the states in which the producer and the membership
// describe a sender and a heartbeat.
package liveness

// A State has the values of hooks.State, which explains them and to which it converts.
type State string

// The states.
const (
	Unknown State = "unknown"
	Idle    State = "idle"
	Active  State = "active"
	Waiting State = "waiting"
	Stuck   State = "stuck"
)
