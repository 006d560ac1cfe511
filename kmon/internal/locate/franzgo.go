package locate

import "strings"

// These are the functions of franz-go by which its goroutines are known. They are not part
// of its API, so package kmon's tests block a real client in each.
const (
	kgoPrefix = franzGo + "/pkg/kgo."

	// metadataLoop runs once for each open client, whether or not kmon watches it.
	metadataLoop = kgoPrefix + "(*Client).updateMetadataLoop"
	closeClient  = kgoPrefix + "(*Client).close"
	// finishPromise calls every promise, including those of records that were never buffered.
	finishPromise = kgoPrefix + "(*Client).finishRecordPromise"
	// Under BlockRebalanceOnPoll, a poll waits for a callback in the first, and a rebalance
	// waits for AllowRebalance in the second.
	awaitRebalance      = kgoPrefix + "(*consumer).waitAndAddPoller"
	awaitAllowRebalance = kgoPrefix + "(*consumer).waitAndAddRebalanceMaybeSignal"
	commitAndWait       = kgoPrefix + "(*groupConsumer).commitOffsetsSync"

	groupMethods   = kgoPrefix + "(*groupConsumer)."
	sessionMethods = kgoPrefix + "(*assignRevokeSession)."
	// The goroutines that call commit callbacks start in functions whose names begin like these.
	commitMethods     = groupMethods + "commit"
	autocommitMethods = groupMethods + "loopCommit"
)

func (f frame) managesGroup() bool {
	return strings.HasPrefix(f.function, groupMethods) || strings.HasPrefix(f.function, sessionMethods)
}

func (f frame) commits() bool {
	return strings.HasPrefix(f.function, commitMethods) || strings.HasPrefix(f.function, autocommitMethods)
}
