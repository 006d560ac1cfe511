// Package membership is the state machine of a client's place in its group, as
// the coordinator's answers show it. It covers classic, KIP-848 and share groups.
//
// events.go receives every request and answer. classic.go and epoch.go turn
// those of each protocol into the transitions in state.go. tick.go adds what
// the passing of time says, and snapshot.go reads the result.
// docs/architecture.md has a diagram of the states.
package membership

import (
	"time"

	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/hooks/internal/progress"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/timing"
	"example.com/kmon/internal/wire"
)

// A Protocol is a kind of group. It has the values of hooks.Protocol.
type Protocol string

// The protocols.
const (
	Classic  Protocol = "classic"
	Consumer Protocol = "consumer" // KIP-848
	Share    Protocol = "share"
)

// Config is what a Member must know of its client.
type Config struct {
	Grace  time.Duration
	Period time.Duration // between two calls to Tick

	Group  string
	Static bool // it has an instance ID
	// Balancers are in the order of preference. If BalancersUnreadable is set, they are learned from each join.
	Balancers           []Balancer
	BalancersUnreadable bool

	HeartbeatInterval time.Duration
	SessionTimeout    time.Duration
	RebalanceTimeout  time.Duration

	BlockRebalance  bool // kgo.BlockRebalanceOnPoll
	CommitsMarks    bool // kgo.AutoCommitMarks
	OffsetCallbacks bool // kgo.OnOffsetsFetched or kgo.AdjustFetchOffsetsFn
	RevokeCallback  bool // kgo.OnPartitionsRevoked
	// RevokeMustCommit is set if the application relies on autocommits, and has
	// replaced the revoke callback in which franz-go makes the last of them.
	RevokeMustCommit bool

	// ListsMoves has the partitions that each rebalance moves named to the Recorder.
	ListsMoves bool
}

// A Balancer is one of those that a classic member offers.
type Balancer struct {
	Name        string
	Cooperative bool
}

// A Recorder is told of what a Member counts. Its methods must not block.
type Recorder interface {
	RebalanceBegan(trigger string)
	PhaseEnded(name string, took time.Duration)
	RebalanceEnded(r Rebalance, moved Moves)
	// PartitionsChanged is called for each new assignment, even one that changes nothing.
	PartitionsChanged(gained, revoked, lost int)
}

// A Fetcher keeps the state of single partitions. A Member tells it of
// assignments and commits, and it never calls the Member. *fetcher.Fetcher is one.
type Fetcher interface {
	Assigned(t *topology.Topic, index int32)
	CommitSent(offsets []wire.GroupOffset)
	CommitAccepted(offsets []wire.GroupOffset)
	CommitFetched(offset wire.GroupOffset) (applied bool)

	Consumes() bool
	HasPosition(t *topology.Topic, index int32) bool
	FetchesSince(t *topology.Topic, index int32, since time.Time) bool
	Progress(t *topology.Topic, index int32) progress.View
}

// A Member is the state of one client's membership. The caller serializes all calls.
type Member struct {
	state      state
	protocol   Protocol // empty before the first attempt to join
	id         string   // empty until the coordinator, or under KIP-848 the client, has chosen one
	generation int32    // the classic generation, or the member epoch
	owned      topology.Assignment
	// stepDueSince is since when the member has had to rejoin, give up partitions
	// or acknowledge new ones. It is zero while it has no such step to take.
	stepDueSince time.Time

	coordinator int32         // wire.NoBroker until one is found
	lookups     timing.Streak // errors in finding it

	// These are about heartbeats, joins and syncs together.
	inFlight    int
	askedBroker int32     // got the last of them
	triedAt     time.Time // the last of them was sent, or ended
	acceptedAt  time.Time // the coordinator last accepted the member; zero if it never has
	heardAt     time.Time // it last gave an answer that franz-go does not simply retry
	reachedAt   time.Time // the same, or such an answer to a commit

	heartbeats       heartbeats
	joins            joins
	classic          classic
	commits          commits
	commitWait       commitWait
	acknowledgements acknowledgements
	transaction      transaction
	offsets          offsetFetches
	revokes          revokes
	rebalances       rebalances
	silence          silence
	stall            stall

	networkDelayAt time.Time // the network last explained why nothing is sent
	excusedAt      time.Time // the same, unless the member was known to be blocked by then
	resumedAt      time.Time // the process last ran again after a suspension

	config   Config
	network  *network.Network
	topology *topology.Topology
	progress *progress.Progress
	fetcher  Fetcher
	recorder Recorder
}

// Parts are the other machines of the client, which a Member reads and tells of what it learns.
type Parts struct {
	Network  *network.Network
	Topology *topology.Topology
	Progress *progress.Progress
	Fetcher  Fetcher
}

// New returns a member that has not tried to join.
func New(config Config, parts Parts, recorder Recorder) *Member {
	return &Member{
		coordinator: wire.NoBroker,
		askedBroker: wire.NoBroker,
		heartbeats:  heartbeats{interval: config.HeartbeatInterval},
		classic:     newClassic(config.Balancers),
		rebalances:  rebalances{recorder: recorder},
		config:      config,
		network:     parts.Network,
		topology:    parts.Topology,
		progress:    parts.Progress,
		fetcher:     parts.Fetcher,
		recorder:    recorder,
	}
}

// Protocol returns "" before the first attempt to join.
func (m *Member) Protocol() Protocol { return m.protocol }

// AddNeededBrokers adds the coordinator, unless the member has left.
func (m *Member) AddNeededBrokers(needed map[int32]bool) {
	if !m.departed() {
		needed[m.coordinator] = true
	}
}

// A Group has the fields of fetcher.Group, to which it converts.
type Group struct {
	Owned             topology.Assignment // not to be changed
	Active            bool
	Departed          bool
	TriedToJoin       bool
	OffsetsUnstable   bool // its committed offsets wait for a transaction to end
	OffsetFetches     timing.Streak
	OffsetFetchBroker int32
	RefusedOffsets    map[topology.TopicPartition]timing.Streak // not to be changed
}

// Group returns what the fetcher must know of the member.
func (m *Member) Group() Group {
	return Group{
		Owned:             m.owned,
		Active:            m.state == active,
		Departed:          m.departed(),
		TriedToJoin:       m.protocol != "",
		OffsetsUnstable:   m.offsets.unstable.Active(),
		OffsetFetches:     m.offsetFetchFailures(),
		OffsetFetchBroker: m.offsets.broker,
		RefusedOffsets:    m.offsets.refused,
	}
}

// subscribed returns the topics that the member last told its coordinator.
func (m *Member) subscribed() []string { return m.topology.Subscription.InGroup }

func (m *Member) subscribe(topics []string) { m.topology.Subscription.InGroup = topics }
