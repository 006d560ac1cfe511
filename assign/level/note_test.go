package level

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/side"
)

// Members of different versions read each other's notes, so the text is fixed.
func TestTheTextOfANote(t *testing.T) {
	var owned []side.Partition
	for index := range int32(20) {
		owned = append(owned, partitionA(index))
	}
	paused := pauses{Partitions: map[string][]int32{"a": {1, 9}}}
	written := note{memberID: "pod 1-f00", serial: 7, longestPoll: 1250 * time.Millisecond, pausedBits: pausedBitsOf(owned, paused)}
	const text = "pod 1-f00 kmon-level/1 serial=7 poll_ms=1250 paused=0x0202"
	require.Equal(t, text, written.String())

	for _, metadata := range []string{text, text + " later=field"} {
		read, ok := parseNote(metadata)
		require.True(t, ok)
		assert.Equal(t, written, read)
		for i, partition := range owned {
			assert.Equal(t, paused.contains(partition), read.isPaused(i), "partition %d", i)
		}
	}
}

func TestOtherMetadataIsNoNote(t *testing.T) {
	for _, metadata := range []string{
		"", "pod-1-f00", "m kmon-level/1 ",
		"m kmon-level/2 serial=1 poll_ms=1 paused=0x",
		"m kmon-level/1 serial=1 poll_ms=-1 paused=0x",
		"m kmon-level/1 serial=1 poll_ms=1 paused=0xg",
	} {
		_, ok := parseNote(metadata)
		assert.False(t, ok, "%q", metadata)
	}
}
