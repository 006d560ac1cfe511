package health

// The codes of findings about a cluster.
const (
	BrokerDown        Code = "broker_down"
	ControllerMissing Code = "controller_missing"
	PartitionOffline  Code = "partition_offline"
	UnderMinISR       Code = "under_min_isr"
	UnderReplicated   Code = "under_replicated"
	DiskFilling       Code = "disk_filling"

	LeaderSkew  Code = "leader_skew"
	ReplicaSkew Code = "replica_skew"
	DataSkew    Code = "data_skew"
)
