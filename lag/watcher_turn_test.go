package lag

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAShortTurnLeavesAPartitionFallingBehind(t *testing.T) {
	const interval = 15 * time.Second
	var p watchedPartition
	member := new(watchedMember)
	commit := stepAt(900, 100, 101)
	for s := int64(0); s <= 1200; s += 15 {
		member.noteWork(backlogWork{at: clockAt(s), writtenAt: clockAt(-s)})
		member.trend.Observe(s, clockAt(s), trendSpan(interval))
		p.observe(uint64(s), offsetSample{at: clockAt(s), commit: commit(s), stableEnd: 200 + s, end: 200 + s, member: member}, interval)
		p.evaluate(interval)
		if s >= 600 {
			require.Equal(t, FallingBehind, p.status, "at %d s", s)
		}
	}
}
