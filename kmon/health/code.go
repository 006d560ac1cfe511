package health

// A Code names a kind of finding. Its meaning never changes, but later releases and
// attached Sources can add new codes, so be ready for ones that you do not know.
type Code string

// The codes of findings about a client. docs/findings.md is their runbook.
const (
	PromiseBlocked     Code = "promise_blocked"
	ProduceStalled     Code = "produce_stalled"
	ProduceRejected    Code = "produce_rejected"
	ProduceBufferFull  Code = "produce_buffer_full"
	TransactionStalled Code = "transaction_stalled"
	Throttled          Code = "throttled"
	BrokerUnreachable  Code = "broker_unreachable"

	JoinFailing       Code = "join_failing"
	HeartbeatFailing  Code = "heartbeat_failing"
	MemberStopped     Code = "member_stopped"
	RebalanceBlocked  Code = "rebalance_blocked"
	RebalanceSlow     Code = "rebalance_slow"
	RebalanceStorm    Code = "rebalance_storm"
	CommitFailing     Code = "commit_failing"
	RevokeUncommitted Code = "revoke_uncommitted"

	AssignmentSkewed      Code = "assignment_skewed"
	PartitionsNotMultiple Code = "partitions_not_multiple"
	BalancerInactive      Code = "balancer_inactive"

	PollStalled      Code = "poll_stalled"
	FetchFailing     Code = "fetch_failing"
	PartitionStalled Code = "partition_stalled"
	LagGrowing       Code = "lag_growing"
	TimeLagExceeded  Code = "time_lag_exceeded"
	RetentionNear    Code = "retention_near"
	RecordsSkipped   Code = "records_skipped"

	RecordStuck  Code = "record_stuck"
	CommitUnsafe Code = "commit_unsafe"

	BlockedByTransaction Code = "blocked_by_transaction"
	LogTruncated         Code = "log_truncated"
	PositionReset        Code = "position_reset"

	MonitorDegraded Code = "monitor_degraded"
)

// The codes of findings about a watched group.
const (
	GroupStopped       Code = "group_stopped"
	GroupStalled       Code = "group_stalled"
	GroupFallingBehind Code = "group_falling_behind"
	GroupRewound       Code = "group_rewound"
)
