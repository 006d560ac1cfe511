package hooks

import "time"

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
	// Converted is true if the broker has assigned this classic member's partitions,
	// because it had converted the group to KIP-848. Balancer is then empty.
	Converted bool `json:"converted,omitempty"`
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
	// CommitFailure is of offset commits or, in a share group, of acknowledgements.
	CommitFailure *Failure `json:"commit_failure,omitempty"`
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
