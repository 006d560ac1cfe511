package wire

import "encoding/binary"

// A cursor reads one header from bytes that may end in the middle of it. Once it has
// run out of bytes or met a malformed value, every read returns zero, so a step needs
// to check it only once, at the header's end. kbin.Reader would not do, because it
// cannot tell how many bytes were missing.
type cursor struct {
	buf      []byte
	off      int
	room     int  // bytes that may still be read, or stopped
	flexible bool // lengths are varints and structures end in tagged fields (KIP-482)

	wanted int    // the size of the read that found too few bytes
	bad    Reason // set if the header is invalid, so that more bytes would not help
	bulk   int    // bytes after the header to pass over unread
}

const stopped = -1

// start begins a header at buf's first byte.
func (c *cursor) start(buf []byte) {
	c.buf = buf
	c.off = 0
	c.room = min(len(buf), maxHeader)
	c.wanted = 0
	c.bulk = 0
}

func (c *cursor) ok() bool { return c.room != stopped }

func (c *cursor) fail(why Reason) {
	if c.ok() {
		c.room = stopped
		c.bad = why
	}
}

// take returns the next n bytes, or nil if they are not there.
func (c *cursor) take(n int) []byte {
	if n > c.room {
		if c.ok() {
			c.room = stopped
			c.wanted = n
		}
		return nil
	}
	c.off += n
	c.room -= n
	return c.buf[c.off-n : c.off]
}

func (c *cursor) skip(n int) { c.take(n) }

func (c *cursor) int8() int8 {
	if b := c.take(1); b != nil {
		return int8(b[0])
	}
	return 0
}

func (c *cursor) int16() int16 {
	if b := c.take(2); b != nil {
		return int16(binary.BigEndian.Uint16(b))
	}
	return 0
}

func (c *cursor) int32() int32 {
	if b := c.take(4); b != nil {
		return int32(binary.BigEndian.Uint32(b))
	}
	return 0
}

func (c *cursor) int64() int64 {
	if b := c.take(8); b != nil {
		return int64(binary.BigEndian.Uint64(b))
	}
	return 0
}

func (c *cursor) uuid() (id [16]byte) {
	copy(id[:], c.take(len(id)))
	return id
}

func (c *cursor) uvarint() int {
	if c.room > 0 && c.buf[c.off] < 0x80 { // nearly all are one byte long
		c.off++
		c.room--
		return int(c.buf[c.off-1])
	}
	if v, n := binary.Uvarint(c.buf[c.off : c.off+min(max(c.room, 0), 4)]); n > 0 {
		c.off += n
		c.room -= n
		return int(v)
	}
	var v uint64 // five bytes long, or cut short
	for shift := 0; shift < 35; shift += 7 {
		b := uint8(c.int8())
		v |= uint64(b&0x7f) << shift
		if b < 0x80 && v < 1<<31 {
			return int(v)
		}
	}
	c.fail(Malformed)
	return 0
}

// length reads the length of an array or of a byte string. Null is empty.
func (c *cursor) length() int {
	if c.flexible {
		return max(c.uvarint()-1, 0)
	}
	return max(int(c.int32()), 0)
}

func (c *cursor) string() []byte {
	if c.flexible {
		return c.take(c.length())
	}
	return c.take(max(int(c.int16()), 0))
}

func (c *cursor) skipInt32s() {
	n := c.length()
	if n > maxHeader/4 {
		c.fail(TooLarge)
		return
	}
	c.skip(4 * n)
}

func (c *cursor) skipTags() {
	if c.flexible {
		if n := c.uvarint(); n > 0 {
			c.skipSomeTags(n)
		}
	}
}

func (c *cursor) skipSomeTags(n int) {
	if n > maxTags {
		c.fail(TooLarge)
	}
	for ; n > 0 && c.ok(); n-- {
		c.uvarint()
		c.skip(c.uvarint())
	}
}
