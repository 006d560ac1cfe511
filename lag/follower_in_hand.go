package lag

import (
	"math"
	"time"

	"example.com/kmon/lag/internal/estimate"
)

// inHand estimates the backlog in the application, for the trends. One poll can take all of
// a partition's lag, which would look like catching up although the work is still to be done.
type inHand struct {
	offsets int64
	polled  int32   // by the last poll that returned any
	speed   float32 // in offsets per second, at which the poll before that was worked off
}

// moved takes a change of the position, and the time since the one before.
func (i *inHand) moved(offsets int64, after time.Duration) {
	if after > 0 {
		i.speed = float32(i.polled) / float32(after.Seconds())
	}
	i.polled = int32(min(max(offsets, 0), math.MaxInt32))
}

// timeForLastPoll returns how long its records should take, or 0 if that is unknown.
func (i *inHand) timeForLastPoll() time.Duration {
	if i.speed == 0 {
		return 0
	}
	return Seconds(min(float64(i.polled)/float64(i.speed), (24 * time.Hour).Seconds())).Duration()
}

// estimateInHand believes marks and commits while they come. Uncommitted records may be long
// finished, so otherwise it counts only the last poll, and only while the application takes no more.
func (p *followedPartition) estimateInHand(h *habit, rose bool, now estimate.Instant) int64 {
	var ofLastPoll int64
	if p.Paused || p.Buffered {
		workedOff := float64(p.inHand.speed) * now.Sub(p.movedAt).Seconds()
		ofLastPoll = max(int64(p.inHand.polled)-int64(workedOff), 0)
	}
	if !h.showsWork() || !rose && h.roseAt == 0 {
		return ofLastPoll
	}
	unfinished := p.Position - p.Floor
	commitsKeepComing := max(h.period, now.Sub(h.roseAt)) < h.grace
	if rose || commitsKeepComing {
		return unfinished
	}
	// What the last commit left unfinished is taken to stay so until the next.
	return min(unfinished, max(ofLastPoll, p.inHand.offsets))
}
