package hooks

import "time"

// Facts are what is known of one client at one moment. In Facts and all that it
// holds, a zero time means that the thing has not happened or is not the case now.
// The grace period is the one set by [WithGrace], 30 s by default.
type Facts struct {
	Name     string    `json:"client"`
	At       time.Time `json:"at"`
	Gaps     []Gap     `json:"gaps,omitempty"`
	Brokers  Brokers   `json:"brokers,omitzero"`
	Sender   Sender    `json:"sender"`
	Consumer *Consumer `json:"consumer,omitempty"` // nil if the client does not consume
	Member   *Member   `json:"member,omitempty"`   // nil without a group
	// ResumedAt is when the process last ran again after a suspension, such as
	// SIGSTOP, a frozen container or a debugger's breakpoint.
	ResumedAt time.Time `json:"resumed_at,omitzero"`
}

// A State tells whether a sender or a heartbeat is alive.
type State string

// The states. Idle, Active and Waiting are alive.
const (
	Unknown State = "unknown"
	Idle    State = "idle"    // there is nothing to do
	Active  State = "active"  // work is going out
	Waiting State = "waiting" // work is held back on purpose, by lingering, a throttle or a join
	Stuck   State = "stuck"
)

// A Gap is something that kmon cannot see of a client. The facts that depend on
// it are left out, or their state is [Unknown].
type Gap struct {
	// Request is the name of the request that cannot be followed, or empty for all.
	Request string    `json:"request,omitempty"`
	Cause   string    `json:"cause"`
	Since   time.Time `json:"since"`
	// Option names one of franz-go's options that cannot be read, such as
	// kgo.ProducerLinger. Such a gap is about no request, and only the facts that
	// need that option are lost.
	Option string `json:"option,omitempty"`
}

// A Failure is something that has kept going wrong for at least the grace period.
// Topic, Partitions and Broker are set as far as they are known.
type Failure struct {
	// Cause is a Kafka error's name, or a short word such as no_response.
	Cause      string    `json:"cause"`
	Since      time.Time `json:"since"`
	Topic      string    `json:"topic,omitempty"`
	Partitions []int32   `json:"partitions,omitempty"`
	Broker     *int32    `json:"broker,omitempty"`
}

// Brokers are the facts about a client's connections.
type Brokers struct {
	// Unreachable are the brokers that the client has work for and cannot
	// connect to.
	Unreachable []Failure `json:"unreachable,omitempty"`
	// Isolated is true if no broker is usable. Unreachable is then one Failure
	// that stands for them all.
	Isolated bool `json:"isolated,omitempty"`
	// Throttled are the brokers that have kept pausing the client for a quota.
	Throttled []Failure `json:"throttled,omitempty"`
	// RoundTrips are sorted by broker.
	RoundTrips []RoundTrips `json:"produce_round_trips,omitempty"`
}

// RoundTrips sums up a broker's answers to Produce over the last minute or two.
type RoundTrips struct {
	Broker      int32   `json:"broker"`
	Requests    int64   `json:"requests"`
	MeanSeconds float64 `json:"mean_seconds"`
	MaxSeconds  float64 `json:"max_seconds"`
}

// Sender holds the facts about producing.
type Sender struct {
	State State `json:"state"`
	// PendingSince is when the oldest unacknowledged work was first seen.
	PendingSince time.Time `json:"pending_since,omitzero"`
	// InFlight is the number of Produce requests that await an answer.
	InFlight *int64 `json:"in_flight,omitempty"`

	BufferedRecords    int64 `json:"buffered_records"`
	MaxBufferedRecords int64 `json:"max_buffered_records"`
	BufferedBytes      int64 `json:"buffered_bytes"`
	MaxBufferedBytes   int64 `json:"max_buffered_bytes,omitempty"` // 0 is no limit
	// SettledRecords counts the records that were acknowledged, refused for good or given up.
	SettledRecords int64 `json:"-"`
	// ThrottledUntil is when the latest pause that a broker has asked for ends.
	ThrottledUntil time.Time `json:"-"`
	// FullSince is when the buffer rose above 90% of one of its limits.
	FullSince time.Time `json:"full_since,omitzero"`
	// BlockedSince is when a promise, the callback given to Produce, began to keep
	// the others from running. It is set once that has lasted for the grace period.
	BlockedSince time.Time `json:"blocked_since,omitzero"`

	// Stalled are the places where records have waited for the grace period.
	Stalled  []Failure   `json:"stalled,omitempty"`
	Rejected []Rejection `json:"rejected,omitempty"`
	// Transaction is set if a step of starting or ending transactions keeps failing.
	Transaction *Failure `json:"transaction_failure,omitempty"`
}

// A Rejection is a topic whose records keep failing, with no further retry.
type Rejection struct {
	Failure
	// Share is the part of its records that failed over the last grace period.
	// It is nil if acknowledgements cannot be seen.
	Share *float64 `json:"share,omitempty"`
}

// Consumer holds the facts about fetching and polling.
type Consumer struct {
	BufferedRecords int64 `json:"buffered_records"`
	// PolledAt is when the last poll began, to within a second. An old time is no
	// fault, since an application may wait inside one poll for hours.
	PolledAt time.Time `json:"polled_at,omitzero"`
	// OverdueSince is when fetched records began to wait with no poll, mark or
	// commit from the application.
	OverdueSince time.Time `json:"overdue_since,omitzero"`
	// MarksUnseenUntil is the time until which the application may still be at work
	// on records of revoked partitions. franz-go ignores their marks.
	MarksUnseenUntil time.Time `json:"-"`
	// RecordsInHand is at most how many polled records are unfinished. It is kept
	// up to date only while a poll is overdue, or the member is blocked or silent.
	RecordsInHand int64 `json:"-"`
	// FetchesOnPoll is true under kgo.MaxConcurrentFetches(0), where nothing is
	// buffered ahead of a poll.
	FetchesOnPoll bool `json:"-"`
	// Failing are the partitions that could not be fetched for the grace period.
	Failing []Failure `json:"failing,omitempty"`
}

// A Protocol is a kind of group.
type Protocol string

// The protocols.
const (
	ClassicProtocol  Protocol = "classic"
	ConsumerProtocol Protocol = "consumer" // KIP-848
	ShareProtocol    Protocol = "share"
)

// Member holds the facts about a client's place in its group. If the group's
// requests cannot be followed, Heartbeat is Unknown and only Group is set.
type Member struct {
	Group    string   `json:"group"`
	Protocol Protocol `json:"protocol,omitempty"` // empty before the first attempt to join
	ID       string   `json:"id,omitempty"`
	// Generation is the classic generation, or the member epoch.
	Generation int32 `json:"generation,omitempty"`
	// Left is true once the member has left its group.
	Left bool `json:"left,omitempty"`

	// Balancer is the one that a classic group chose, of those in Offered.
	Balancer string   `json:"balancer,omitempty"`
	Offered  []string `json:"offered_balancers,omitempty"`
	// ServerSideBalancer, SessionTimeout and RebalanceTimeout are the client's options.
	ServerSideBalancer bool          `json:"-"`
	SessionTimeout     time.Duration `json:"-"`
	RebalanceTimeout   time.Duration `json:"-"`

	Heartbeat State `json:"heartbeat"`
	// AcceptedAt is when the coordinator last accepted this member.
	AcceptedAt time.Time `json:"accepted_at,omitzero"`
	// WaitingSince is when it began to wait in a join or sync for the other members.
	WaitingSince time.Time `json:"waiting_since,omitzero"`
	// BlockedSince is set while it has to rejoin or give up partitions and does not.
	// It is the time from which nothing on the network has been in its way.
	BlockedSince time.Time `json:"blocked_since,omitzero"`
	// SilentSince is when it stopped trying to reach its coordinator, unless it is blocked.
	SilentSince time.Time `json:"silent_since,omitzero"`
	// HungSince is when the work that a blocked or silent member may be waiting for
	// was last marked or committed. It is zero while the lack of progress proves
	// nothing, because a large poll may still be in hand or the network is in the way.
	HungSince time.Time `json:"hung_since,omitzero"`
	// UnfinishedRecords counts the polled records that are neither marked nor committed.
	// It is set for a member that kgo.BlockRebalanceOnPoll keeps blocked.
	UnfinishedRecords int64 `json:"unfinished_records,omitempty"`

	HeartbeatFailure *Failure `json:"heartbeat_failure,omitempty"`
	JoinFailure      *Failure `json:"join_failure,omitempty"`
	CommitFailure    *Failure `json:"commit_failure,omitempty"`
	// Uncommitted are partitions that were revoked in the last 5 minutes with
	// finished records, which the application's OnPartitionsRevoked did not commit.
	Uncommitted []Failure `json:"uncommitted_revokes,omitempty"`

	// Owned are its partitions, sorted. A subscribed topic may have none.
	Owned map[string][]int32 `json:"owned,omitempty"`
	// Assignment is the whole group's. Only a classic leader has it, and only
	// once the group has settled.
	Assignment *Assignment `json:"assignment,omitempty"`

	// Rebalancing is the rebalance in progress, and Rebalances are the finished
	// ones of the last 15 minutes, oldest first, and at least the latest ten.
	// Only those ten have Phases.
	Rebalancing *Rebalance  `json:"rebalancing,omitempty"`
	Rebalances  []Rebalance `json:"rebalances,omitempty"`
}

// A Rebalance is one rebalance, as this member took part in it. Both rounds of
// a cooperative rebalance count as one.
type Rebalance struct {
	// Trigger is what began it: first_join, group (the coordinator asked),
	// member (this member asked) or error (its session failed).
	Trigger string    `json:"trigger"`
	Start   time.Time `json:"start"`
	End     time.Time `json:"end,omitzero"`
	Phases  []Phase   `json:"phases,omitempty"`

	// These count partitions. Lost ones were taken with no chance to commit them.
	Gained  int `json:"gained"`
	Revoked int `json:"revoked"`
	Lost    int `json:"lost"`
}

// A Phase is a part of a rebalance: revoke, join or sync.
type Phase struct {
	Name  string    `json:"name"`
	Start time.Time `json:"start"`
	End   time.Time `json:"end,omitzero"`
}
