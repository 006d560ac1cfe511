package membership

import (
	"time"

	"example.com/kmon/internal/timing"
)

// Some errors are how the protocol tells a member to wait or to try again, and a
// healthy group has them in every deploy. This file limits how long each is excused.

const (
	// manyRestarts is more joins in a row than the arrival of other members explains.
	manyRestarts = 20
	// severalRefusals is more requests in a row than meet a rebalance by chance.
	severalRefusals = 3
)

// longestExcuse is for errors that a transaction or a deploy of a few minutes can
// explain. With the default thresholds it ends just before the stuck threshold, so
// that the error is reported before the stalled partitions that it causes.
func (m *Member) longestExcuse() time.Duration { return 10*m.config.Grace - m.config.Grace/6 }

// joinRestarted takes an answer after which franz-go starts its join again at once.
func (m *Member) joinRestarted(cause string, sentAt, now time.Time) {
	m.joins.restarts.Fail(cause, sentAt, now, timing.Forever)
}

func (m *Member) joinsKeepRestarting() bool {
	restarts := &m.joins.restarts
	if restarts.Count >= manyRestarts {
		return restarts.Spans(m.config.Grace)
	}
	return restarts.Count >= severalRefusals && restarts.Spans(m.longestExcuse())
}

// groupNeverSettles reports whether session after session has begun with the order to rejoin.
func (m *Member) groupNeverSettles() bool {
	rejoins := &m.heartbeats.rejoinOrders
	return rejoins.Count >= manyRestarts && rejoins.Spans(m.longestExcuse())
}

// commitCrossedRebalance takes a refusal that a rebalance would explain. It is not
// counted while the member knows of one, where a block is the application's fault.
func (m *Member) commitCrossedRebalance(cause string, sentAt, now time.Time) {
	if m.state == active && !m.hasStepDue() {
		m.commits.crossings.Fail(cause, sentAt, now, timing.Forever)
	}
}

func (m *Member) commitsKeepCrossing() bool {
	crossings := &m.commits.crossings
	return crossings.Count >= severalRefusals && crossings.Spans(m.longestExcuse())
}
