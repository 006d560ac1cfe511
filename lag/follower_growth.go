package lag

import "time"

// A Growth says why a consumer's backlog keeps growing.
type Growth struct {
	// Cause is too_slow.
	Cause string `json:"cause"`
}

// growthHistory keeps the rates from which a Growth is explained.
type growthHistory struct{}

// observe is called for each sample, once the partitions are up to date.
func (*growthHistory) observe([]*followedPartition, time.Time) {}

// explain is called only while the backlog keeps growing.
func (*growthHistory) explain([]*followedPartition, time.Time) *Growth {
	return &Growth{Cause: "too_slow"}
}
