package causes

// The causes that only a Watcher gives.
const (
	// Why no member reads a partition in which records wait.

	NoMembers        = "no_members"
	Unassigned       = "unassigned"
	Rebalancing      = "rebalancing"
	MembersComeAndGo = "members_come_and_go"
	NotSubscribed    = "not_subscribed"
	TopicDropped     = "topic_dropped"

	// Why a partition is stalled or stopped although no waiting record was found in it.

	OffsetsOnly    = "offsets_only"
	RecordsSkipped = "records_skipped"

	// Why a group's commit, or the end of a log, has jumped.

	LogEndFell   = "log_end_fell"
	CommitJumped = "commit_jumped"
	CommitMoved  = "commit_moved"

	// Why a group or a partition is unknown.

	EmptyFetch        = "empty_fetch"
	NoShareLag        = "no_share_lag"
	NoPartitions      = "no_partitions"
	Stale             = "stale"
	NotAConsumerGroup = "not_a_consumer_group"
)

// TooEarly is the cause of an unknown status that further samples should settle.
const TooEarly = "too_early"
