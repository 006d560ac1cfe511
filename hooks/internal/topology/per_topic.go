package topology

import (
	"iter"
	"maps"
)

// PerTopic holds the state that another machine keeps about topics. The zero value is empty.
type PerTopic[State any] struct {
	states map[*Topic]*State

	// The last topic that was found spares most requests the map.
	lastTopic *Topic
	lastState *State
}

// Get returns nil if the topic has no state.
func (p *PerTopic[State]) Get(t *Topic) *State {
	if t == p.lastTopic {
		return p.lastState
	}
	return p.find(t)
}

func (p *PerTopic[State]) find(t *Topic) *State {
	state := p.states[t]
	if state != nil {
		p.lastTopic = t
		p.lastState = state
	}
	return state
}

// GetOrAdd gives the topic a zero state if it has none.
func (p *PerTopic[State]) GetOrAdd(t *Topic) *State {
	if state := p.Get(t); state != nil {
		return state
	}
	if p.states == nil {
		p.states = map[*Topic]*State{}
	}
	state := new(State)
	p.states[t] = state
	return state
}

// All yields the topics that have a state, in no order.
func (p *PerTopic[State]) All() iter.Seq2[*Topic, *State] { return maps.All(p.states) }

// DropForgotten lets go of the topics that a sweep has removed. It makes a new
// map, since a map never shrinks.
func (p *PerTopic[State]) DropForgotten() {
	kept := map[*Topic]*State{}
	for t, state := range p.states {
		if !t.forgotten {
			kept[t] = state
		}
	}
	*p = PerTopic[State]{states: kept}
}

// PerPartition holds another machine's state of a topic's partitions, by index.
// An element is nil until its partition has a state.
type PerPartition[State any] []*State

// Get returns nil if the partition has no state.
func (p PerPartition[State]) Get(index int32) *State {
	if index < 0 || int(index) >= len(p) {
		return nil
	}
	return p[index]
}

// Set gives a state to a partition, which the topic must have.
func (p *PerPartition[State]) Set(t *Topic, index int32, state *State) {
	if missing := len(t.Partitions) - len(*p); missing > 0 {
		*p = append(*p, make([]*State, missing)...)
	}
	(*p)[index] = state
}
