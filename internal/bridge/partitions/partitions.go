// Package partitions carries the offsets and replicas of every partition from the Watcher and
// the cluster view to kmonprom. Their public reports would be too costly to read at each scrape,
// or too large with this in them.
//
// Names are as Kafka gives them, so they may not be valid UTF-8. What is read is the reader's own.
package partitions

// Unknown stands for an offset or a count that the last sample did not give.
const Unknown = -1

// A ClusterSource knows a cluster's brokers and topics. *cluster.View is one.
type ClusterSource interface{ clusterFeed() ClusterFeed }

// A ClusterFeed is embedded to make a ClusterSource, with no method in the public API.
type ClusterFeed struct {
	read      func() Cluster
	subscribe func() (unsubscribe func())
}

// NewClusterFeed takes the functions behind [ReadCluster] and [Subscribe].
func NewClusterFeed(read func() Cluster, subscribe func() (unsubscribe func())) ClusterFeed {
	return ClusterFeed{read: read, subscribe: subscribe}
}

func (f ClusterFeed) clusterFeed() ClusterFeed { return f }

// ReadCluster returns the last sample, and does no I/O.
func ReadCluster(s ClusterSource) Cluster { return s.clusterFeed().read() }

// Subscribe has the source also sample the logs' start offsets, which only its readers need.
// The result must be called at most once.
func Subscribe(s ClusterSource) (unsubscribe func()) { return s.clusterFeed().subscribe() }

// A Cluster is empty if its metadata is unknown.
type Cluster struct {
	Brokers []Broker // those that are listed, by ID
	Topics  []Topic  // by name
}

// A Broker is one that the metadata lists.
type Broker struct {
	ID      int32
	Address string
}

// A Topic has its partitions in order.
type Topic struct {
	Name       string
	Partitions []Partition
}

// A Partition is one partition of a Topic.
type Partition struct {
	Index  int32
	Leader int32 // -1 if it is offline
	// Replicas includes those that a reassignment is adding or removing.
	Replicas int
	InSync   int
	// HasPreferredLeader is true if its first replica leads it.
	HasPreferredLeader bool
	// LacksReplica is true if a replica is neither in sync nor being added.
	LacksReplica bool
	Start        int64 // may be Unknown
	End          int64 // may be Unknown
}

// A GroupSource knows groups. *lag.Watcher is one.
type GroupSource interface{ groupPartitions() []Group }

// A GroupFeed is embedded to make a GroupSource, with no method in the public API.
type GroupFeed func() []Group

func (f GroupFeed) groupPartitions() []Group { return f() }

// ReadGroups returns, by name, the groups that the last sample described. It does no I/O.
func ReadGroups(s GroupSource) []Group { return s.groupPartitions() }

// A Group is one whose members read topics.
type Group struct {
	Name    string
	Members int          // may be Unknown
	Topics  []GroupTopic // by name
}

// A GroupTopic has, in order, the partitions in which a group has a commit or may have one.
// There is at least one.
type GroupTopic struct {
	Name       string
	Partitions []GroupPartition
}

// A GroupPartition is a group's progress in one partition.
type GroupPartition struct {
	Index  int32
	Commit int64 // may be Unknown
	// Lag counts from the commit to the log's end, whatever has been deleted or is in an open
	// transaction. It is Unknown if the commit is, or lies past the end.
	Lag int64
}
