package lag

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestALogThatIsEmptiedJustAheadOfEachCommitIsNoLoss(t *testing.T) {
	const interval = 15 * time.Second
	var p watchedPartition
	member := new(watchedMember)
	for s := int64(0); s <= 900; s += 15 {
		sample := offsetSample{at: clockAt(s), commit: 20 * s, start: 20*s + 80, stableEnd: 50_000, end: 50_000, member: member}
		if s == 0 {
			sample.start = 0
		}
		p.observe(uint64(s), sample, interval)
		p.evaluate(interval)
		require.Zero(t, p.report("", time.Time{}).Skipped, "at %d s", s)
	}
}
