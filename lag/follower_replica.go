package lag

import (
	"time"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/timing"
)

// maxFollowerEndAge is how long a follower's end may stand still without the leader confirming it.
// It leaves room for one of the side client's queries to fail.
const maxFollowerEndAge = 4 * time.Minute

// A readReplica is the state of a partition that is fetched from a follower (KIP-392). A
// follower that has stopped replicating answers just as an idle leader does, so only the
// leader can tell whether records are waiting.
type readReplica struct {
	end        int64     // as the follower gives it
	stillSince time.Time // when it took that value
	stale      bool      // the leader has given a later one
}

// useLeadersBounds replaces the bounds that a stale follower has given.
func (p *followedPartition) useLeadersBounds(r *position.Reading, now time.Time) {
	if !r.FromFollower {
		p.replica = nil
		return
	}
	if p.replica == nil {
		p.replica = &readReplica{end: r.End, stillSince: now}
	}
	replica := p.replica
	if r.End != replica.end {
		*replica = readReplica{end: r.End, stillSince: now}
	}
	leader := p.sideResultOrZero()
	askedSince := leader.at.After(replica.stillSince)
	// An older answer counts for a while too, since the client goes back to the leader and
	// on to the same follower from time to time.
	applies := askedSince || now.Sub(leader.at) <= 2*maxBoundsAge
	replica.stale = applies && leader.end > replica.end
	if !replica.stale {
		return
	}
	r.End = leader.end
	if askedSince {
		leader.copyTo(r)
	}
}

// endKnownAt returns the last time at which End was surely the end of the log.
func (p *followedPartition) endKnownAt() time.Time {
	if p.replica == nil {
		return p.At
	}
	return timing.Latest(p.replica.stillSince, p.sideResultOrZero().at)
}

// isStill may be asked of nil.
func (r *readReplica) isStill(d time.Duration, now time.Time) bool {
	return r != nil && now.Sub(r.stillSince) >= d
}

func (r *readReplica) isStale() bool { return r != nil && r.stale }

// leaderIsDue reports whether it is time to ask the leader. Most followers whose end stands
// still are merely idle, so a leader that has confirmed the end is left alone for longer.
func (r *readReplica) leaderIsDue(askedAt time.Time, grace time.Duration, now time.Time) bool {
	if askedAt.After(r.stillSince) {
		return now.Sub(askedAt) >= 5*grace
	}
	return r.isStill(2*grace, now)
}
