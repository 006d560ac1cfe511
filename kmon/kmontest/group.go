package kmontest

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"

	"example.com/kmon/assign"
)

// WaitSettled waits until a classic, KIP-848 or share group is stable with this many
// members, and every partition that they subscribe to is assigned. It returns the
// group as the coordinator sees it, which can be a moment ahead of the members.
func (k *Kit) WaitSettled(group string, members int) *kfake.GroupInfo {
	k.t.Helper()
	var info *kfake.GroupInfo
	k.must("WaitSettled", k.await(func() (err error) {
		info, err = k.settledGroup(group)
		if err == nil && len(info.Members) != members {
			err = fmt.Errorf("want %d members, but %s", members, describeGroup(info))
		}
		return err
	}))
	return info
}

// RequireEvenAssignment waits for a classic or KIP-848 group to settle. It then fails
// the test if moving partitions between subscribers could make the members' partition
// counts more even. A member that has just started may not have joined yet, so call
// [Kit.WaitSettled] first.
func (k *Kit) RequireEvenAssignment(group string) {
	k.t.Helper()
	var info *kfake.GroupInfo
	k.must("RequireEvenAssignment", k.await(func() (err error) {
		info, err = k.settledGroup(group)
		return err
	}))
	k.must("RequireEvenAssignment", checkEven(info))
}

func (c *Cluster) settledGroup(group string) (*kfake.GroupInfo, error) {
	if err := c.checkOpen(); err != nil {
		return nil, err
	}
	info := c.kfake.GroupInfo(group)
	if info == nil {
		return nil, fmt.Errorf("there is no group %q", group)
	}
	if info.State != "Stable" && info.State != "Empty" {
		return nil, fmt.Errorf("not settled: %s", describeGroup(info))
	}

	// Between the two rounds of a cooperative rebalance a group is stable, but the
	// partitions that are moving have no owner.
	assigned := make(map[string][]int32)
	for _, m := range info.Members {
		for _, topic := range slices.AppendSeq(m.SubscribedTopics, maps.Keys(m.Assignment)) {
			assigned[topic] = append(assigned[topic], m.Assignment[topic]...)
		}
	}
	for topic, partitions := range assigned {
		slices.Sort(partitions)
		if len(slices.Compact(partitions)) < len(c.kfake.PartitionInfos(topic)) {
			return nil, fmt.Errorf("not all of %q is assigned: %s", topic, describeGroup(info))
		}
	}
	return info, nil
}

func checkEven(info *kfake.GroupInfo) error {
	var members []assign.Member
	for _, m := range info.Members {
		members = append(members, assign.Member{ID: m.MemberID, Topics: m.SubscribedTopics, Assigned: m.Assignment})
	}
	skew := assign.Measure(members)
	switch {
	case len(members) == 0:
		return fmt.Errorf("no assignment: %s", describeGroup(info))
	case skew.Unsettled:
		return fmt.Errorf("a partition has several owners: %s", describeGroup(info))
	case skew.Uneven:
		return fmt.Errorf("uneven: %s", describeGroup(info))
	}
	return nil
}

func describeGroup(info *kfake.GroupInfo) string {
	var b strings.Builder
	fmt.Fprintf(&b, "group %q is %s with %d members", info.Group, info.State, len(info.Members))
	for _, m := range info.Members {
		fmt.Fprintf(&b, "\n\t%s (%s) has %d: %v", m.ClientID, m.MemberID, m.NumAssigned(), m.Assignment)
	}
	return b.String()
}
