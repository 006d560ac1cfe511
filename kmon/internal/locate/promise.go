package locate

// Promise is the goroutine that runs a client's promises. Nothing tells one client's from
// another's, so each promise that is running is a candidate.
type Promise struct{}

func (Promise) candidates(p *Process) []candidate {
	var found []candidate
	for _, s := range p.Profile.stacks {
		at := s.index(finishPromise)
		if at >= 0 && innermostOfApplication(s.frames[:at]) >= 0 {
			found = append(found, candidate{stack: s, inside: at})
		}
	}
	// A client has at most one such goroutine. If each client's is in sight, no other stack can be one.
	producers := p.Profile.goroutinesIn(metadataLoop) - p.IdleProducers
	if producers > 0 && countGoroutines(found) == producers {
		return found
	}
	return append(found, p.cutOff(func(s stack) bool { return s.has(finishPromise) })...)
}
