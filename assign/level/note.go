package level

import (
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"example.com/kmon/internal/side"
)

// A note is what a busy member tells the leader between rebalances. Commits alone
// cannot show how long a poll is, and asking the members by a rebalance is the very
// risk. So the member commits one of its offsets again, with the note as metadata.
type note struct {
	memberID    string
	serial      uint32 // tells a new note from one that was left standing
	longestPoll time.Duration
	// paused has a bit for each of the member's partitions, in order of topic and
	// index. It is empty if none is paused.
	paused []byte
}

const (
	// noteMarker follows the member ID, which franz-go puts in every commit's metadata.
	noteMarker = " kmon-level/1 "
	// maxNoteLength is Kafka's default offset.metadata.max.bytes.
	maxNoteLength = 4096
)

func (n note) String() string {
	return fmt.Sprintf("%s%sserial=%d poll_ms=%d paused=0x%x", n.memberID, noteMarker, n.serial, n.longestPoll.Milliseconds(), n.paused)
}

func parseNote(metadata string) (n note, ok bool) {
	memberID, fields, found := strings.Cut(metadata, noteMarker)
	if !found {
		return note{}, false
	}
	var (
		milliseconds uint32
		bits         string
	)
	if _, err := fmt.Sscanf(fields, "serial=%d poll_ms=%d paused=%s", &n.serial, &milliseconds, &bits); err != nil {
		return note{}, false
	}
	paused, err := hex.DecodeString(strings.TrimPrefix(bits, "0x"))
	if err != nil {
		return note{}, false
	}
	n.memberID = memberID
	n.longestPoll = time.Duration(milliseconds) * time.Millisecond
	n.paused = paused
	return n, true
}

// pausedBits returns note.paused for a member's sorted partitions.
func pausedBits(owned []side.Partition, paused pauses) (bits []byte) {
	for i, name := range owned {
		if paused.cover(name) {
			bits = append(bits, make([]byte, i/8+1-len(bits))...)
			bits[i/8] |= 1 << (i % 8)
		}
	}
	return bits
}

// pauses reports whether the member's ith partition is paused.
func (n note) pauses(i int) bool { return i/8 < len(n.paused) && n.paused[i/8]&(1<<(i%8)) != 0 }
