package lag

import (
	"time"

	"example.com/kmon/internal/wire"
)

// hearsay is what the side client has learned of a partition. Most never need any.
type hearsay struct {
	bounds
	peeked peek
}

// heard returns a copy, to read.
func (p *progress) heard() hearsay {
	if p.hearsay == nil {
		return hearsay{}
	}
	return *p.hearsay
}

// hear returns the original, to change.
func (p *progress) hear() *hearsay {
	if p.hearsay == nil {
		p.hearsay = new(hearsay)
	}
	return p.hearsay
}

type bounds struct {
	start, end int64
	at         time.Time
	cause      string // why the last attempt failed, if it did
}

// A peek is the timestamp of the record at an offset, or zero if there is none.
type peek struct {
	offset  int64
	written time.Time
	done    bool // a record was found
	// clearTo is the end of a stretch from offset on that holds no record to read.
	clearTo int64
}

func newPeek(offset int64, found *wire.Batches) peek {
	if found.Records > 0 && found.Last.Offset >= offset {
		return peek{offset: offset, written: found.TimeAt(offset), done: true}
	}
	return peek{offset: offset, clearTo: found.Next}
}
