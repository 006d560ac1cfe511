package wire

import "encoding/binary"

// A stream cuts one direction of a connection into frames, and runs steps over
// each frame's headers, wherever reads and writes happen to split the bytes.
type stream struct {
	// begin is the first step of every frame. end is called at the frame's last
	// byte, with the reason if the frame could not be followed, and "" otherwise.
	begin step
	end   func(missed Reason)

	walker walker
	cursor cursor // a field, so that handing it to a step does not allocate

	size     [4]byte // the frame's size prefix
	sizeRead int     // how many of its bytes have been seen
	left     int     // bytes of this frame not seen yet
	step     step    // nil once the rest of the frame needs no walking
	missed   Reason  // empty unless this frame was given up on

	carry []byte // the start of a header that was cut short
	need  int    // bytes to add to carry before trying again
	bulk  int    // bytes to pass over before the next step

	collecting bool // the rest of the frame is being kept in collected, for kmsg
	collected  []byte
}

// feed takes the next bytes of the stream. It reports false if it no longer knows where frames begin.
func (s *stream) feed(p []byte) bool {
	for len(p) > 0 {
		if s.sizeRead < len(s.size) {
			n := copy(s.size[s.sizeRead:], p)
			s.sizeRead += n
			p = p[n:]
			if s.sizeRead < len(s.size) {
				break
			}
			s.left = int(int32(binary.BigEndian.Uint32(s.size[:])))
			if s.left < 0 {
				return false
			}
			s.step = s.begin
			s.missed = ""
			s.cursor.bad = ""
		}
		n := min(len(p), s.left)
		s.walk(p[:n])
		s.cursor.buf = nil // the buffer belongs to the client, so it must not be kept
		p = p[n:]
		if s.left == 0 {
			s.end(s.missed)
			s.sizeRead = 0
			s.collecting = false
			s.collected = nil
		}
	}
	return true
}

// walk consumes all of p, which lies within one frame.
func (s *stream) walk(p []byte) {
	for s.step != nil {
		if s.bulk > 0 {
			n := min(s.bulk, len(p))
			s.bulk -= n
			s.left -= n
			p = p[n:]
			if s.bulk > 0 {
				return
			}
		}
		header := p
		if s.need > 0 {
			// Only what is missing is copied, so carry never holds a record.
			n := min(s.need, len(p))
			s.carry = append(s.carry, p[:n]...)
			s.need -= n
			s.left -= n
			p = p[n:]
			if s.need > 0 {
				return
			}
			header = s.carry
		}

		c := &s.cursor
		c.start(header)
		next := s.step(&s.walker, c)

		// fresh is the part of the header that s.left still includes.
		fresh := len(header) - len(s.carry)
		if !c.ok() {
			p = p[s.stall(p[:fresh]):]
			continue
		}
		used := min(c.off, fresh)
		s.left -= used
		p = p[used:]
		s.step = next
		s.bulk = c.bulk
		s.carry = s.carry[:0]
		if s.bulk > s.left {
			s.miss(Malformed)
		}
	}
	if s.collecting {
		s.collected = append(s.collected, p...)
	}
	s.left -= len(p)
	s.bulk = 0
}

// stall deals with a header that could not be read, and returns how many of its
// fresh bytes it has kept for the next try.
func (s *stream) stall(fresh []byte) int {
	c := &s.cursor
	switch short := c.wanted - (len(c.buf) - c.off); {
	case c.bad != "":
		s.miss(c.bad)
	case c.wanted > maxHeader-c.off:
		s.miss(TooLarge)
	case short > s.left-len(fresh):
		s.miss(Malformed)
	default:
		s.carry = append(s.carry, fresh...)
		s.need = short
		s.left -= len(fresh)
		return len(fresh)
	}
	return 0
}

// miss gives up on this frame. The next one is still found by its size.
func (s *stream) miss(why Reason) {
	s.step = nil
	s.missed = why
	s.collecting = false
	clear(s.carry) // it may be the start of an unframed SASL token
	s.carry = s.carry[:0]
	s.need = 0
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
