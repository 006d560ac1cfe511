package cluster

import (
	"slices"
	"time"
)

// A Snapshot is the cluster as it was last sampled. A nil value is unknown: it has not
// been read yet, the request for it was refused, or it is too old to use. Checks says which.
type Snapshot struct {
	// Cluster is the name that [View.ClusterName] returns.
	Cluster string `json:"cluster,omitempty"`
	// At is when the cluster's metadata was read, or zero if that is unknown.
	At     time.Time `json:"at,omitzero"`
	Checks Checks    `json:"checks"`
	// Controller is the ID of the quorum's leader, which need not be a broker. Under
	// ZooKeeper it is that of the elected broker, and Quorum is nil.
	Controller *int32   `json:"controller"`
	Quorum     *Quorum  `json:"quorum"`
	Totals     *Summary `json:"totals"`
	Brokers    []Broker `json:"brokers"` // by ID
	Topics     []Topic  `json:"topics"`  // by name
}

// Checks has the state of each kind of request that a View sends. A cluster can refuse
// one kind and still serve the others.
type Checks struct {
	Metadata      Check `json:"metadata"`
	Quorum        Check `json:"quorum"`
	Reassignments Check `json:"reassignments"`
	TopicConfigs  Check `json:"topic_configs"`
	LogDirs       Check `json:"log_dirs"`
	Offsets       Check `json:"offsets"`
}

// A Check says whether the cluster answers one kind of request.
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

// A Voter is one controller in a Quorum.
type Voter struct {
	ID int32 `json:"id"`
	// Lag is how many offsets its metadata log is behind the high watermark.
	Lag *int64 `json:"lag"`
}

// A Broker is one that the metadata lists, or that a replica is assigned to.
type Broker struct {
	ID int32 `json:"id"`
	// Listed is false for a broker that is shut down or fenced. It then has no
	// address, and is sent no requests.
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
	// ReplicationFactor is the lowest of its partitions'. Replicas that a reassignment is
	// adding do not count.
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

	// These four are shares from 0 to 1, and are nil only if there is no partition. A broker
	// is skewed if it has more than its even share, rounded up.
	PreferredLeaders *float64 `json:"preferred_leaders"` // the partitions that their first replica leads
	BrokerSpread     *float64 `json:"broker_spread"`     // the brokers that have a replica
	LeaderSkew       *float64 `json:"leader_skew"`       // the brokers that are skewed in leaders
	ReplicaSkew      *float64 `json:"replica_skew"`      // the brokers that are skewed in replicas

	// SizeBytes counts each partition once. WriteRate is in offsets a second,
	// between the last two samples.
	SizeBytes *int64   `json:"size_bytes"`
	WriteRate *float64 `json:"write_rate"`
	// SizeSkew and RateSkew are the greatest value divided by the mean, so 1 is even. For a
	// topic they compare its partitions. In the totals they compare what each broker leads.
	SizeSkew *float64 `json:"size_skew"`
	RateSkew *float64 `json:"rate_skew"`
}

func (s Snapshot) clone() Snapshot {
	copyValues(&s.Controller)
	copyValues(&s.Quorum)
	if s.Quorum != nil {
		s.Quorum.Voters = slices.Clone(s.Quorum.Voters)
		for i := range s.Quorum.Voters {
			copyValues(&s.Quorum.Voters[i].Lag)
		}
	}
	copyValues(&s.Totals)
	if s.Totals != nil {
		s.Totals.unshare()
	}
	s.Brokers = slices.Clone(s.Brokers)
	s.Topics = slices.Clone(s.Topics)
	for i := range s.Brokers {
		b := &s.Brokers[i]
		copyValues(&b.Answers)
		copyValues(&b.SizeBytes)
		copyValues(&b.DiskUsed)
	}
	for i := range s.Topics {
		t := &s.Topics[i]
		copyValues(&t.MinISR)
		copyValues(&t.UncleanElection)
		t.unshare()
	}
	return s
}

// unshare gives a copy of a Summary values of its own.
func (s *Summary) unshare() {
	copyValues(&s.UnderMinISR, &s.Reassigning)
	copyValues(&s.SizeBytes)
	copyValues(&s.PreferredLeaders, &s.BrokerSpread, &s.LeaderSkew, &s.ReplicaSkew, &s.WriteRate, &s.SizeSkew, &s.RateSkew)
}

// copyValues points each field at a copy of its value.
func copyValues[T any](fields ...**T) {
	for _, field := range fields {
		if *field != nil {
			*field = new(**field)
		}
	}
}
