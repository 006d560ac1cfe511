package hooks

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/text"
	"example.com/kmon/internal/wire"
)

const (
	// maxBackoff is franz-go's longest default pause between attempts.
	maxBackoff = 5 * time.Second
	// brokerSession is the default session of KIP-848 and share groups, which is
	// the broker's to set and is not told to the client.
	brokerSession = 45 * time.Second
)

// tick notes what the passing of time says about a member.
func (m *member) tick(now time.Time) {
	m.episodes.tick(now)
	m.tickLull(now)
	if m.departed() {
		return
	}
	m.tickStall(now)
	m.dropMootCommits(now)

	// franz-go does not rejoin while a commit is under way.
	hindrance := m.c.hindrance(now)
	heldByCommit := m.status != inside && m.owesSince.IsZero() && m.retryingCommit(now)
	if (hindrance != "" || m.pending > 0 || heldByCommit) && now.Sub(m.heardAt) > m.interval+time.Second {
		m.hindered(now)
	}
	if m.status != inside && !m.rejoinedAt.IsZero() && now.Sub(m.heartbeats.last) > m.patience()/2 {
		m.heartbeats = streak{} // a long join is another matter than the heartbeat before it
	}
	if m.status == outside && m.pending == 0 && !m.knownBlocked(now) {
		if m.protocol == "" {
			hindrance = cmp.Or(m.whyNeverTried(), hindrance)
		}
		// A refused join has a better cause than the retry that is under way.
		if hindrance != "" && m.c.consumes() && (m.protocol == "" || m.c.requests.setback.within(hindered, now)) {
			m.joins.fail(hindrance, now, now, forever)
		} else if m.protocol == "" {
			m.joins = streak{}
		}
	}
}

// tickLull remembers how a silence began, since a later outage would excuse it.
func (m *member) tickLull(now time.Time) {
	switch l := &m.lull; {
	case !m.silentSince(now).IsZero():
		l.silent = true
		l.vanished = m.gone(now)
	case !l.silent && m.c.requests.setback.last.After(m.triedAt):
		l.cutOff = true
	}
}

// whyNeverTried returns what Metadata has against joining, or "". franz-go
// joins only once one of its topics exists.
func (m *member) whyNeverTried() string {
	c := m.c
	if !c.running.Load() || c.requests.answeredAt.IsZero() || c.requests.setback.within(hindered, c.lookedAt) {
		return ""
	}
	if c.settings.Regex {
		return causes.NoMatch
	}
	topics := c.kgo.GetConsumeTopics()
	slices.Sort(topics)
	for _, name := range topics {
		if t := c.topics.lookup(name, topicID{}); t != nil && t.errors.open() {
			return t.errors.cause
		}
	}
	return ""
}

// patience is how long heartbeats may fail. It is less than grace if the
// session would otherwise be nearly over.
func (m *member) patience() time.Duration {
	session := m.c.settings.SessionTimeout
	if m.protocol != ClassicProtocol {
		session = min(session, brokerSession)
	}
	if limit := session * 2 / 3; limit < m.c.tracker.grace {
		return max(limit-m.interval, limit/2) // the session began one interval before the first failure
	}
	return m.c.tracker.grace
}

// silentSince returns since when the member has tried nothing, although nothing
// kept it from trying.
func (m *member) silentSince(now time.Time) time.Time {
	if m.protocol == "" || m.pending > 0 {
		return time.Time{}
	}
	pause := m.interval
	if m.status != inside || m.heartbeats.open() {
		pause = max(pause, maxBackoff)
	}
	since := latest(m.triedAt.Add(pause), m.excusedAt)
	if now.Sub(since) <= 2*m.c.tracker.period() {
		return time.Time{}
	}
	return since
}

// departed reports whether the member was last known to have left its group.
func (m *member) departed() bool { return m.status == left || m.lull.vanished }

// gone reports whether the member has left its group.
func (m *member) gone(now time.Time) bool {
	silent := m.silentSince(now)
	return m.departed() || !silent.IsZero() && m.leftSilently(silent, now)
}

// stillFetches reports whether a silent member goes on consuming. franz-go drops
// its fetches on leaving or stopping, but only once the callback has returned.
func (m *member) stillFetches(silent time.Time) bool {
	for t, index := range m.partitions {
		if p := t.find(index); p != nil && p.in != nil && p.in.inSession() {
			if b := p.in.broker; b.askedAt.After(silent) || b.holding && m.c.polls.buffered > 0 {
				return true
			}
		}
	}
	return false
}

// leftSilently reports whether a silent member has left. A static member sends
// no request to say so, nor does one that never got an ID or is cut off, and a
// share member first waits for its fetches. The one known way for franz-go to stop
// by itself is a callback's error on the fetched offsets, after which nothing is fetched.
func (m *member) leftSilently(silent, now time.Time) bool {
	if m.id == "" || m.protocol == ShareProtocol {
		return true
	}
	// A blocked member's silence keeps its start through an outage, but says nothing of leaving.
	if now.Sub(m.hinderedAt) <= 2*m.c.tracker.period() {
		return false
	}
	unannounced := m.lull.cutOff || m.c.settings.Static && m.protocol == ClassicProtocol
	if !unannounced || m.status != inside && !m.owesSince.IsZero() || m.stillFetches(silent) {
		return false
	}
	return len(m.unstarted) == 0
}

func (m *member) heartbeatFailure(now time.Time) *Failure {
	s := &m.heartbeats
	patience := m.patience()
	// A rejoin proves nothing, but a streak does not come of age during one.
	age := now.Sub(s.first)
	if !m.rejoinedAt.IsZero() {
		age = m.rejoinedAt.Sub(s.first)
	}
	var since time.Time
	switch due := m.acceptedAt.Add(m.interval); {
	case s.open() && age >= patience && (s.count > 1 || m.rejoinedAt.IsZero()):
		since = s.first
	case m.status == inside && now.Sub(latest(due, m.c.suspension.ResumedAt)) >= patience:
		since = due
	default:
		return nil
	}

	cause, broker := m.whyNoHeartbeat(now)
	return &Failure{Cause: cause, Since: since, Broker: brokerID(broker)}
}

// whyNoHeartbeat returns the cause of failing heartbeats, with the broker that
// it is true of. After a failover that is not the present coordinator.
func (m *member) whyNoHeartbeat(now time.Time) (cause string, broker int32) {
	s := &m.heartbeats
	stalled := m.stalledSince(now)
	notTrying := !stalled.IsZero() && now.Sub(stalled) > 2*m.c.tracker.period()
	// A blocked member may have given up heartbeats, and then their last error says nothing of the present.
	gaveUp := !m.blockedSince(now).IsZero() && !s.within(hindered, now)
	cannotConnect := m.c.unreachable(m.coordinator, now)
	switch {
	case m.pending == 0 && cannotConnect.within(hindered, now) && cannotConnect.last.After(s.last):
		return cannotConnect.cause, m.coordinator
	case m.pending == 0 && m.lookups.within(hindered, now) && m.lookups.last.After(s.last):
		return m.lookups.cause, m.coordinator
	case m.pending == 0 && notTrying && (s.count < 2 || gaveUp):
		return causes.NotSent, m.coordinator
	case s.open():
		return s.cause, m.heartbeatBroker
	case m.pending > 0:
		return causes.NoResponse, m.coordinator
	default:
		return cmp.Or(m.c.hindrance(now), causes.NotSent), wire.NoBroker
	}
}

func (m *member) joinFailure(now time.Time) *Failure {
	s := &m.joins
	patience := m.c.tracker.grace
	if s.cause == kerr.UnreleasedInstanceID.Message {
		patience = max(patience, brokerSession+maxBackoff) // its predecessor may only have died
	}
	admitted := m.status == joining && s.cause != causes.NoResponse && !s.within(hindered, now)
	if !s.spans(patience) || admitted {
		return nil
	}
	return s.failure()
}

func (m *member) facts(now time.Time) *Member {
	c := m.c
	f := &Member{Group: text.Clean(m.group), Heartbeat: Unknown}
	if !c.sight.seesGroup() {
		return f
	}
	f.Protocol = m.protocol
	f.ID = text.Clean(m.id)
	f.Generation = m.generation
	f.Balancer = text.Clean(m.classic.balancer)
	f.Offered = slices.Clone(m.classic.offered)
	f.ServerSideBalancer = c.settings.ServerSideBalancer
	f.SessionTimeout = c.settings.SessionTimeout
	f.RebalanceTimeout = c.settings.RebalanceTimeout
	f.Heartbeat = Idle
	f.Rebalancing, f.Rebalances = m.episodes.facts(now)

	silent := m.silentSince(now)
	if m.gone(now) {
		f.Left = true
		f.Rebalancing = nil
		f.Owned = m.ownedByName(nil)
		return f
	}
	f.AcceptedAt = m.acceptedAt
	f.Owned = m.ownedByName(m.owned)
	f.Assignment = m.classic.assignment.clone()
	if m.protocol == "" && !c.settings.Regex {
		for _, name := range c.settings.Topics {
			f.Owned[text.Clean(name)] = []int32{}
		}
	}

	f.BlockedSince = m.blockedSince(now)
	if f.BlockedSince.IsZero() {
		f.SilentSince = silent
	}
	if stalled := latest(f.BlockedSince, f.SilentSince); !stalled.IsZero() {
		f.HungSince = m.hungSince(stalled, now)
	}
	if !f.BlockedSince.IsZero() && m.awaitsPoll() {
		f.UnfinishedRecords = m.work.unfinished
	}
	f.Uncommitted = m.revokes.facts(now)
	switch m.status {
	case inside:
		f.Heartbeat = Active
	case joining:
		f.Heartbeat = Waiting
		if m.pending > 0 {
			f.WaitingSince = m.episodes.phase.Start
		}
	}
	f.HeartbeatFailure = m.heartbeatFailure(now)
	if f.HeartbeatFailure != nil {
		f.Heartbeat = Stuck
	}
	if silent.IsZero() {
		f.JoinFailure = m.joinFailure(now)
	}
	if m.commits.errors.spans(c.tracker.grace) {
		f.CommitFailure = m.commits.errors.failure()
	}
	return f
}
