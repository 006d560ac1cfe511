package hooks

import (
	"time"

	"example.com/kmon/internal/bridge/detail"
)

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
	Jobs     *Jobs     `json:"jobs,omitempty"`     // nil unless its records are tracked
	// ResumedAt is when the process last ran again after a suspension, such as
	// SIGSTOP, a frozen container or a debugger's breakpoint.
	ResumedAt time.Time `json:"resumed_at,omitzero"`

	detailField
}

// A detailField is how a Monitor reads the facts that only its rules need.
type detailField = detail.Field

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
	// Offset is the record at which the first of Partitions fails.
	Offset *int64 `json:"offset,omitempty"`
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

// Consumer holds the facts about fetching and polling.
type Consumer struct {
	BufferedRecords int64 `json:"buffered_records"`
	// PolledAt is when the last poll began, to within a second. An old time is no
	// fault, since an application may wait inside one poll for hours.
	PolledAt time.Time `json:"polled_at,omitzero"`
	// OverdueSince is when fetched records began to wait with no poll, mark,
	// commit or finished job from the application.
	OverdueSince time.Time `json:"overdue_since,omitzero"`
	// FetchesOnPoll is true under kgo.MaxConcurrentFetches(0), where nothing is
	// buffered ahead of a poll.
	FetchesOnPoll bool `json:"-"`
	// Failing are the partitions that could not be fetched for the grace period.
	Failing []Failure `json:"failing,omitempty"`
	// Jumps are those of the last 5 minutes, oldest first, and at most 1,000.
	Jumps []Jump `json:"jumps,omitempty"`
}

// A Jump is a change of a position that neither the application nor retention accounts for.
type Jump struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
	Cause     string `json:"cause"`
	// Truncated is true if the log has lost records that the client had read.
	Truncated bool      `json:"truncated,omitempty"`
	At        time.Time `json:"at"`
}
