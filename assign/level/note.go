package level

import (
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"example.com/kmon/internal/side"
)

// A note is what a busy member tells the leader between rebalances. Commits alone
// cannot show how long a member's polls take, and the leader cannot ask through a
// rebalance, because that is the very step that may not be safe. So the member
// commits one of its offsets again, with the note as the commit's metadata.
//
// Members of different versions read each other's notes, so the text must not change.
type note struct {
	memberID string
	// serial rises with each note of a member, so that the leader can tell a new
	// note from one that it has read before.
	serial uint32
	// longestPoll is the longest that the member has recently taken to process
	// the records of one poll.
	longestPoll time.Duration
	// pausedBits has a bit for each of the member's partitions, in order of topic
	// and index. It ends at the last byte that has a bit set, so it is empty if no
	// partition is paused.
	pausedBits []byte
}

const (
	// noteMarker follows the member ID, which franz-go puts in every commit's metadata.
	noteMarker = " kmon-level/1 "
	// maxNoteLength is Kafka's default offset.metadata.max.bytes.
	maxNoteLength = 4096
)

// String returns the note as a commit's metadata.
func (n note) String() string {
	return fmt.Sprintf("%s%sserial=%d poll_ms=%d paused=0x%x", n.memberID, noteMarker, n.serial, n.longestPoll.Milliseconds(), n.pausedBits)
}

// parseNote returns the note in a commit's metadata, and whether there is one. It
// ignores any fields that a later version appends.
func parseNote(metadata string) (note, bool) {
	memberID, fields, found := strings.Cut(metadata, noteMarker)
	if !found {
		return note{}, false
	}
	var (
		n            = note{memberID: memberID}
		milliseconds uint32
		pausedHex    string
	)
	if _, err := fmt.Sscanf(fields, "serial=%d poll_ms=%d paused=%s", &n.serial, &milliseconds, &pausedHex); err != nil {
		return note{}, false
	}
	pausedBits, err := hex.DecodeString(strings.TrimPrefix(pausedHex, "0x"))
	if err != nil {
		return note{}, false
	}
	n.longestPoll = time.Duration(milliseconds) * time.Millisecond
	n.pausedBits = pausedBits
	return n, true
}

// pausedBitsOf returns note.pausedBits for a member's sorted partitions.
func pausedBitsOf(owned []side.Partition, paused pauses) []byte {
	var bits []byte
	for i, partition := range owned {
		if !paused.contains(partition) {
			continue
		}
		for len(bits) <= i/8 {
			bits = append(bits, 0)
		}
		bits[i/8] |= 1 << (i % 8)
	}
	return bits
}

// isPaused reports whether the partition at position i among the member's sorted
// partitions is paused.
func (n note) isPaused(i int) bool {
	if i/8 >= len(n.pausedBits) {
		return false
	}
	return n.pausedBits[i/8]&(1<<(i%8)) != 0
}
