package network

import (
	"iter"
	"maps"
)

// PerBroker holds some state for each broker, by its ID. The zero value is empty.
// Its owner keeps it within MaxBrokers.
type PerBroker[State any] struct {
	states map[int32]*State

	// The last broker that was found spares most requests the map. last is nil if there is none.
	lastID int32
	last   *State
}

// Get returns nil if the broker has no state.
func (p *PerBroker[State]) Get(id int32) *State {
	if p.last == nil || p.lastID != id {
		p.lastID = id
		p.last = p.states[id]
	}
	return p.last
}

// Add gives a state to a broker that has none.
func (p *PerBroker[State]) Add(id int32, state *State) {
	if p.states == nil {
		p.states = map[int32]*State{}
	}
	p.states[id] = state
}

// Delete forgets a broker. It may be called while ranging over All.
func (p *PerBroker[State]) Delete(id int32) {
	delete(p.states, id)
	p.last = nil
}

// Len returns the number of brokers that have a state.
func (p *PerBroker[State]) Len() int { return len(p.states) }

// All yields the brokers that have a state, in no order.
func (p *PerBroker[State]) All() iter.Seq2[int32, *State] { return maps.All(p.states) }
