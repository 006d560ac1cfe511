package wire

// A stream cuts one direction of a connection into frames, and runs steps over
// each frame's headers, wherever reads and writes happen to split the bytes.
type stream struct {
	// begin is the first step of every frame, and end is called at its last
	// byte, with the reason if it could not be read through.
	begin step
	end   func(missed Reason)

	walker walker
	cursor cursor // a field, so that handing it to a step does not allocate

	size     [4]byte
	sizeRead int
	left     int // bytes of this frame not seen yet
	step     step
	flexible bool
	missed   Reason

	carry []byte // the start of a header that was cut short
	need  int    // bytes to add to carry before trying again
	bulk  int    // bytes to pass over before the next step

	collecting bool
	collected  []byte
}

// feed reports false if it no longer knows where frames begin.
func (s *stream) feed(p []byte) bool {
	for len(p) > 0 {
		if s.sizeRead < len(s.size) {
			n := copy(s.size[s.sizeRead:], p)
			s.sizeRead += n
			if p = p[n:]; s.sizeRead < len(s.size) {
				break
			}
			size := cursor{buf: s.size[:]}
			if s.left = int(size.int32()); s.left < 0 {
				return false
			}
			s.step, s.flexible, s.missed = s.begin, false, ""
		}
		n := min(len(p), s.left)
		s.walk(p[:n])
		if p = p[n:]; s.left == 0 {
			s.end(s.missed)
			s.sizeRead, s.collecting, s.collected = 0, false, nil
		}
	}
	return true
}

// walk consumes all of p, which lies within one frame.
func (s *stream) walk(p []byte) {
	for s.step != nil {
		if s.bulk > 0 {
			n := min(s.bulk, len(p))
			s.bulk, s.left, p = s.bulk-n, s.left-n, p[n:]
			if s.bulk > 0 {
				return
			}
		}
		header := p
		if s.need > 0 {
			// Only what is missing is copied, so carry never holds a record.
			n := min(s.need, len(p))
			s.carry = append(s.carry, p[:n]...)
			s.need, s.left, p = s.need-n, s.left-n, p[n:]
			if s.need > 0 {
				return
			}
			header = s.carry
		}

		c := &s.cursor
		*c = cursor{buf: header, flexible: s.flexible}
		next := s.step(&s.walker, c)
		c.buf = nil

		// fresh is the part of the header that s.left still includes.
		fresh := len(header) - len(s.carry)
		switch {
		case c.bad != "":
			s.miss(c.bad)
		case c.short > s.left-fresh:
			s.miss(Malformed)
		case c.short > 0:
			s.carry, s.need = append(s.carry, p[:fresh]...), c.short
			s.left, p = s.left-fresh, p[fresh:]
		default:
			used := min(c.off, fresh)
			s.left, p = s.left-used, p[used:]
			s.step, s.flexible, s.bulk, s.carry = next, c.flexible, c.bulk, s.carry[:0]
			if s.bulk > s.left {
				s.miss(Malformed)
			}
		}
	}
	if s.collecting {
		s.collected = append(s.collected, p...)
	}
	s.left, s.bulk = s.left-len(p), 0
}

// miss gives up on this frame. The next one is still found by its size.
func (s *stream) miss(why Reason) {
	s.step, s.missed, s.collecting = nil, why, false
	clear(s.carry) // it may be the start of an unframed SASL token
	s.carry, s.need = s.carry[:0], 0
}

// collect keeps the rest of the frame, for kmsg. The buffer grows only as bytes
// really arrive, whatever size the frame claims.
func (s *stream) collect(c *cursor) step {
	if s.left > maxCollected {
		c.fail(TooLarge)
	}
	s.collecting = c.ok()
	return nil
}
