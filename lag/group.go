package lag

// A Group is a group as a [Watcher] last saw it.
type Group struct {
	Name string `json:"name"`
	// Cluster names the group's cluster in a Monitor's Report, which can have the groups of
	// several Watchers. [Watcher.Groups] leaves it empty.
	Cluster string `json:"cluster,omitempty"`
	// Kind is "classic" for a consumer group of the classic protocol, "consumer" for one of
	// KIP-848's, "streams" for one of KIP-1071's, and "share" for a share group. A group of
	// any other kind, such as "connect", is not measured: it has a State, and its Status is
	// Unknown.
	Kind string `json:"kind,omitempty"`
	// State is the group's state as Kafka names it, such as Stable, Empty,
	// PreparingRebalance or Reconciling.
	State string `json:"state,omitempty"`

	// Status is the worst status of the group's partitions, and Cause is that
	// partition's cause. From worst to best, the statuses are Stalled, Stopped,
	// FallingBehind, Rewound, Unknown and OK. A group that cannot be described is
	// Unknown and has no State or Members, and Cause says why. Partitions with the cause
	// "not_subscribed" do not count.
	Status Status `json:"status"`
	Cause  string `json:"cause,omitempty"`
	// Lag is the sum of the partitions' lag, in offsets. It is nil if any is unknown.
	Lag *int64 `json:"lag,omitempty"`
	// TimeLag is the longest of the partitions' time lags. It is nil if any is unknown.
	TimeLag *Seconds `json:"time_lag_seconds,omitempty"`
	// MaxTimeLag is the group's limit from [WithMaxTimeLag]. It is nil if it has none.
	MaxTimeLag *Seconds `json:"max_time_lag_seconds,omitempty"`

	// Members are sorted by ID.
	Members []Member `json:"members,omitempty"`
	// MembersCause says why the members are unknown although the commits could be read.
	// The group may then read topics that the Watcher cannot see, so it is at best Unknown.
	MembersCause string `json:"members_cause,omitempty"`
	// Balancer is the name of the balancer or assignor that the group uses, if it is known.
	Balancer string `json:"balancer,omitempty"`
	// Skew is the largest number of partitions on one member, minus the smallest. It is
	// nil during a rebalance, for a group with no members, for a share group, and while a member
	// owns a partition of a topic that [WithTopicPattern] or [WithoutTopicPattern] leaves out.
	Skew *int `json:"skew,omitempty"`
	// IdleMembers is how many members have no partition although the group has a backlog.
	// It is nil during a rebalance, for a share group, while a member owns such a partition, and
	// if it is unknown whether there is a backlog.
	IdleMembers *int `json:"idle_members,omitempty"`

	// Partitions are those that have a committed offset, or whose topic a member subscribes
	// to. They are sorted by topic and partition.
	Partitions []Partition `json:"partitions,omitempty"`
}

// A Member is one consumer of a [Group].
type Member struct {
	// ID is the member ID that the coordinator knows it by.
	ID string `json:"id"`
	// InstanceID is the group.instance.id of a static member, and empty for any other.
	InstanceID string `json:"instance_id,omitempty"`
	ClientID   string `json:"client_id"`
	Host       string `json:"host"`
	// Topics are those that the member subscribes to, sorted. For a pattern that the broker
	// matches, they are the matching ones that are assigned to some member.
	Topics []string `json:"topics,omitempty"`
	// Partitions are those assigned to the member, by topic and sorted.
	Partitions map[string][]int32 `json:"partitions,omitempty"`
	// Lag is the sum of their lag, in offsets. It is nil if any is unknown, in a share
	// group, and for a member that has no partition during a rebalance.
	Lag *int64 `json:"lag,omitempty"`
}
