package lag

// A Status sums up how a consumer or a group is doing in one partition.
// docs/lag.md and docs/watcher.md give the exact rules.
type Status string

const (
	// Unknown means that there is not enough recent information to tell.
	Unknown Status = "unknown"
	// OK means that no record waits, or that the oldest one keeps moving on.
	OK Status = "ok"
	// FallingBehind means that the backlog has kept growing for 5 min. Only its low
	// points count, so bursts that are worked off do not cause this status.
	FallingBehind Status = "falling_behind"
	// Stalled means that the partition has an owner, but that its oldest waiting
	// record does not move on. The cause says where that record is held up. A Watcher
	// also gives it to any group that an open transaction blocks.
	Stalled Status = "stalled"
	// Stopped means that the partition has a backlog and no owner, or a new one that
	// has not committed yet. Only a Watcher reports it.
	Stopped Status = "stopped"
	// Rewound means that the committed offset has gone back, and has not yet returned
	// to where it was. Only a Watcher reports it.
	Rewound Status = "rewound"
)
