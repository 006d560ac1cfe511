package membership

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
)

// A commitWait tells whether Kafka is holding up a commit. franz-go neither rejoins
// nor returns from its own revoke callback until the commit has ended, and the
// member's heartbeats may all be answered meanwhile.
type commitWait struct {
	// lastIsRetried is set if the last attempt failed in a way that franz-go retries.
	lastIsRetried bool
	// mayBeAtFormerCoordinator is set from a change of coordinator until no commit can
	// be waiting for the former one. A commit that waits for a connection has not been
	// written, so nothing on the wire shows that it exists.
	mayBeAtFormerCoordinator bool
}

// answered takes the first error code in the answer to a commit of the member's group.
func (w *commitWait) answered(code int16) {
	switch kerr.TypedErrorForCode(code) {
	case kerr.CoordinatorNotAvailable, kerr.CoordinatorLoadInProgress, kerr.NotCoordinator:
		w.lastIsRetried = true
	default:
		w.lastIsRetried = false
	}
	// franz-go makes one commit at a time, so no earlier one is left.
	w.mayBeAtFormerCoordinator = false
}

func (m *Member) tickCommitWait() {
	if m.commits.inFlight == 0 && !m.network.AwaitsBroker() {
		m.commitWait.mayBeAtFormerCoordinator = false
	}
}

// waitsForCommit reports whether a commit explains why the member does not take its next step.
func (m *Member) waitsForCommit(now time.Time) bool {
	w := &m.commitWait
	if w.mayBeAtFormerCoordinator {
		return true
	}
	// An application's callback decides for itself how long to wait for a commit that keeps failing.
	if m.config.RevokeCallback {
		return false
	}
	// A retry that succeeds at once holds nothing up, and must not excuse a hang.
	return w.lastIsRetried && m.commits.retrying(now) && m.spansTwoTicks(m.commits.errors.First, now)
}
