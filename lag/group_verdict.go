package lag

import (
	"time"

	"example.com/kmon/internal/text"
)

// The causes that a Watcher gives, beside Kafka's errors and those of connections.
const (
	causeNoMembers    = "no_members"
	causeUnassigned   = "unassigned"
	causeRebalancing  = "rebalancing"
	causeNoCommit     = "no_commit"
	causeNotCommitted = "not_committing"
	causeNoRecords    = "no_records"
	causeOffsetsOnly  = "offsets_only"
	causeTooEarly     = "too_early"
	causeStale        = "stale"
	causeOtherKind    = "not_a_consumer_group"
)

const (
	// usualWait is twice the longest commit interval in common use.
	usualWait = 2 * time.Minute
	// leastPatience is Kafka's default for how long a consumer may go between polls.
	leastPatience, mostPatience = 5 * time.Minute, time.Hour
	// restartTime keeps a stalled partition stalled while its owner restarts.
	restartTime = time.Minute
)

// A verdict is a reading, and what goes with the status that it was judged to have.
type verdict struct {
	reading
	cause   string
	timeLag time.Duration
	timed   bool
}

// judge sets the verdict on the last reading.
func (t *track) judge(interval time.Duration) {
	if t.failure != "" {
		return
	}
	r := t.reading
	awaited := t.awaited()
	switch {
	case awaited.next >= r.stable:
		t.waitingSince = time.Time{}
		t.proven = true
	case t.waitingSince.IsZero(), awaited.next >= t.waitingEnd && awaited.next > awaited.from:
		// In the second case, what seemed to wait has turned out to hold no record.
		t.waitingSince = r.at
		t.waitingEnd = r.stable
	}

	v := verdict{reading: r}
	v.timeLag, v.timed = t.timeLag(interval)
	status, cause := t.status(v.timeLag)
	switch {
	case status == OK || status == Unknown:
		t.judgedSince = time.Time{}
	case status == Stalled || status == Stopped:
		t.judgedSince = t.waitingSince
	case status != t.judged:
		t.judgedSince = r.at
	}
	v.cause = cause
	t.verdict = v
	t.judged = status
}

func (t *track) status(timeLag time.Duration) (_ Status, cause string) {
	r := t.reading
	deserted := r.custody == noMembers && !t.attended
	old := timeLag >= leastPatience
	switch {
	case t.waitingSince.IsZero():
		return OK, t.whyNothingWaits()
	case t.waited() >= t.patience():
		return t.standstill()
	case !t.proven && deserted && old:
		return t.standstill()
	case !t.proven && (deserted || old):
		// With no past to go by, a group that is restarting or catching up looks the same.
		return Unknown, causeTooEarly
	case r.commit == noCommit:
		return OK, causeNoCommit
	case r.commit < t.peak:
		return Rewound, ""
	case t.losingGround(timeLag):
		return FallingBehind, ""
	default:
		return OK, ""
	}
}

func (t *track) whyNothingWaits() string {
	switch {
	case t.reading.lag() == 0:
		return ""
	case t.oldest.next >= t.reading.stable:
		return causeNoRecords
	default:
		return causeNoCommit
	}
}

// rhythm is how long the group is used to leaving records uncommitted, with room
// to spare. It goes by the shorter of two waits, since one may have been an outage.
func (t *track) rhythm() time.Duration { return min(2*min(t.waits[0], t.waits[1]), mostPatience) }

func (t *track) patience() time.Duration { return max(leastPatience, t.rhythm()) }

// standstill judges a partition whose commit has stood still for too long.
func (t *track) standstill() (status Status, cause string) {
	r := t.reading
	awaited := t.awaited()
	if !awaited.found && !awaited.failed {
		return Unknown, causeTooEarly // the peeks have yet to reach a record
	}
	status = Stalled
	if !t.attended || !r.custody.attended() && r.at.Sub(t.leftSince) >= restartTime {
		status = Stopped
	}
	switch {
	case !awaited.found:
		return status, causeOffsetsOnly
	case r.custody == noMembers:
		return status, causeNoMembers
	case r.custody == unassigned:
		return status, causeUnassigned
	case r.custody == rebalancing:
		return status, causeRebalancing
	case r.commit == noCommit:
		return status, causeNoCommit
	default:
		return status, causeNotCommitted
	}
}

// losingGround wants more than a rising backlog. Samples that drift against the
// commits make a healthy one rise too, but never past the age of a commit. And one
// that rises because the commits have ended is on its way to another status.
func (t *track) losingGround(timeLag time.Duration) bool {
	usual := max(usualWait, t.rhythm())
	committing := t.waited() < usual || t.judged == FallingBehind
	return t.trend.rising() && committing && max(timeLag, t.seenFor()) > usual
}

// report returns the verdict, or why there is none. A failure of the whole group comes first.
func (t *track) report(groupFailure string, oldestFresh time.Time) Partition {
	p := Partition{Topic: text.Clean(t.name.Topic), Partition: t.name.Index, Status: Unknown}
	v := &t.verdict
	p.Cause = groupFailure
	if p.Cause != "" {
		return p
	}
	p.Owner = text.Clean(t.owner)
	switch {
	case t.failure != "":
		p.Cause = t.failure
	case v.at.IsZero():
		p.Cause = causeTooEarly
	case v.at.Before(oldestFresh):
		p.Cause = causeStale
	}
	if p.Cause != "" {
		return p
	}

	p.Status = t.judged
	p.Cause = v.cause
	p.Since = t.judgedSince
	p.Start = new(v.start)
	p.End = new(v.end)
	p.Committed = offset(v.commit)
	p.NoCommit = v.commit == noCommit
	p.Lag = new(v.lag())
	p.CommittedLag = new(v.lag())
	p.TimeLag = optional(Seconds(v.timeLag.Seconds()), v.timed)
	p.estimateRates(&t.ends, &t.commits)
	if !p.NoCommit {
		p.Lead = new(max(v.commit-v.start, 0))
		if v.lag() > 0 {
			p.OvertakenIn = t.retention.overtakenIn(v.commit, v.at)
		}
	}
	return p
}
