package cluster

import (
	"slices"
	"time"
)

// A Snapshot is the cluster as last sampled. What is nil is unknown: not read
// yet, refused, or too old to believe. Checks says which.
type Snapshot struct {
	// At is when the cluster's metadata was read, or zero if that is unknown.
	At     time.Time `json:"at,omitzero"`
	Checks Checks    `json:"checks"`
	// Controller is the ID of the quorum's leader, which need not be a broker.
	Controller *int32   `json:"controller"`
	Quorum     *Quorum  `json:"quorum"`
	Totals     *Summary `json:"totals"`
	Brokers    []Broker `json:"brokers"` // by ID
	Topics     []Topic  `json:"topics"`  // by name
}

// Checks are the questions that a View asks. Each can be refused by itself.
type Checks struct {
	Metadata      Check `json:"metadata"`
	Quorum        Check `json:"quorum"`
	Reassignments Check `json:"reassignments"`
	TopicConfigs  Check `json:"topic_configs"`
	LogDirs       Check `json:"log_dirs"`
	Offsets       Check `json:"offsets"`
}

// A Check says whether the cluster answers one kind of question.
type Check struct {
	Availability Availability `json:"availability"`
	// Cause names the last failure. An available check has one if it failed
	// just now, or for some of the brokers or topics.
	Cause string `json:"cause,omitempty"`
}

// An Availability is the state of a Check.
type Availability string

// The states of a Check.
const (
	Available   Availability = "available"
	Denied      Availability = "denied"      // by an ACL or a policy
	Unsupported Availability = "unsupported" // by the brokers, or by the client's MaxVersions
	Unknown     Availability = "unknown"     // not answered yet, or not lately
)

// A Quorum is the KRaft controllers, as their leader sees them.
type Quorum struct {
	Epoch  int32   `json:"epoch"`
	Voters []Voter `json:"voters"` // by ID
}

// A Voter is one of a Quorum's.
type Voter struct {
	ID int32 `json:"id"`
	// Lag is how many offsets its metadata log is behind the high watermark.
	Lag *int64 `json:"lag"`
}

// A Broker is one that the metadata lists, or that a replica is assigned to.
type Broker struct {
	ID int32 `json:"id"`
	// Listed is false for a broker that is shut down or fenced. It then has no
	// address, and is not asked anything.
	Listed  bool   `json:"listed"`
	Address string `json:"address,omitempty"`
	Rack    string `json:"rack,omitempty"`
	// Answers says whether it answered the View's last request, and Cause why not.
	Answers *bool  `json:"answers"`
	Cause   string `json:"cause,omitempty"`

	Leaders  int `json:"leaders"`
	Replicas int `json:"replicas"`
	// SizeBytes is the size of its logs, and DiskUsed the used share of the
	// fullest volume that they are on, from 0 to 1.
	SizeBytes *int64   `json:"size_bytes"`
	DiskUsed  *float64 `json:"disk_used"`
}

// A Topic is one that the View's principal may describe.
type Topic struct {
	Name     string `json:"name"`
	Internal bool   `json:"internal,omitempty"`
	// ReplicationFactor is the lowest of its partitions', replicas being added aside.
	ReplicationFactor int   `json:"replication_factor"`
	MinISR            *int  `json:"min_isr"`          // min.insync.replicas
	UncleanElection   *bool `json:"unclean_election"` // unclean.leader.election.enable
	Summary
}

// A Summary describes the partitions of one topic, or of all.
type Summary struct {
	Partitions int `json:"partitions"`
	// Offline partitions have no leader.
	Offline int `json:"offline"`
	// UnderReplicated partitions have a replica that is neither in sync nor being added.
	UnderReplicated int `json:"under_replicated"`
	// UnderMinISR partitions are offline, or have too few replicas in sync for acks=all.
	UnderMinISR *int `json:"under_min_isr"`
	Reassigning *int `json:"reassigning"`

	// These four are shares from 0 to 1, and nil only if there is no partition.
	// A broker is skewed if it has more than the ceiling of its even share.
	PreferredLeaders *float64 `json:"preferred_leaders"` // of partitions: led by their first replica
	BrokerSpread     *float64 `json:"broker_spread"`     // of brokers: holding a replica
	LeaderSkew       *float64 `json:"leader_skew"`       // of brokers: skewed in leaders
	ReplicaSkew      *float64 `json:"replica_skew"`      // of brokers: skewed in replicas

	// SizeBytes counts each partition once. WriteRate is in offsets a second,
	// between the last two samples.
	SizeBytes *int64   `json:"size_bytes"`
	WriteRate *float64 `json:"write_rate"`
	// SizeSkew and RateSkew are the greatest over the mean, so 1 is even: among a
	// topic's partitions or, in the totals, among what each broker leads.
	SizeSkew *float64 `json:"size_skew"`
	RateSkew *float64 `json:"rate_skew"`
}

func (s Snapshot) clone() Snapshot {
	detach(&s.Controller)
	detach(&s.Quorum)
	if s.Quorum != nil {
		s.Quorum.Voters = slices.Clone(s.Quorum.Voters)
		for i := range s.Quorum.Voters {
			detach(&s.Quorum.Voters[i].Lag)
		}
	}
	detach(&s.Totals)
	if s.Totals != nil {
		s.Totals.detach()
	}
	s.Brokers = slices.Clone(s.Brokers)
	s.Topics = slices.Clone(s.Topics)
	for i := range s.Brokers {
		b := &s.Brokers[i]
		detach(&b.Answers)
		detach(&b.SizeBytes)
		detach(&b.DiskUsed)
	}
	for i := range s.Topics {
		t := &s.Topics[i]
		detach(&t.MinISR)
		detach(&t.UncleanElection)
		t.detach()
	}
	return s
}

func (s *Summary) detach() {
	detach(&s.UnderMinISR, &s.Reassigning)
	detach(&s.SizeBytes)
	detach(&s.PreferredLeaders, &s.BrokerSpread, &s.LeaderSkew, &s.ReplicaSkew, &s.WriteRate, &s.SizeSkew, &s.RateSkew)
}

// detach points each field at a copy of its value.
func detach[T any](fields ...**T) {
	for _, field := range fields {
		if *field != nil {
			*field = new(**field)
		}
	}
}
