package level

import (
	"context"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/side"
	"example.com/kmon/internal/task"
)

// briefFetchTimeout is how long a rebalance may be delayed to read commits.
const briefFetchTimeout = time.Second

// A groupClient is the user's client, with the name of its consumer group.
type groupClient struct {
	*kgo.Client
	group string
}

// snapshot returns the client's present progress. It sends no request.
func (c groupClient) snapshot() clientSnapshot {
	return clientSnapshot{
		at:          time.Now(),
		uncommitted: offsetsOf(c.UncommittedOffsets()),
		commits:     offsetsOf(c.CommittedOffsets()),
		hasBuffered: c.BufferedFetchRecords() > 0,
	}
}

func offsetsOf(byTopic map[string]map[int32]kgo.EpochOffset) offsets {
	all := offsets{}
	for topic, byIndex := range byTopic {
		for index, at := range byIndex {
			all[side.Partition{Topic: topic, Index: index}] = at.Offset
		}
	}
	return all
}

// pauses returns what the application has paused.
func (c groupClient) pauses() pauses {
	// Without arguments, these two calls pause nothing and return what is paused.
	paused := pauses{Topics: c.PauseFetchTopics(), Partitions: c.PauseFetchPartitions(nil)}
	maps.DeleteFunc(paused.Partitions, func(_ string, indexes []int32) bool { return len(indexes) == 0 })
	paused.sort()
	return paused
}

// fetchCommits asks the coordinator for the group's commits. It takes no context,
// because franz-go closes the connection of a cancelled request, and this one
// shares its connection with the heartbeats.
func (c groupClient) fetchCommits(partitions []side.Partition) map[side.Partition]side.Commit {
	query := side.CommitQuery{Group: c.group, Partitions: partitions, Stable: true}
	return query.Fetch(c.Context(), c.Client)
}

// fetchCommitsBriefly returns the commits that could be read within
// briefFetchTimeout. A partition that has no commit has a negative offset.
func (c groupClient) fetchCommitsBriefly(partitions []side.Partition) offsets {
	fetched := make(chan map[side.Partition]side.Commit, 1)
	go func() {
		defer task.Recover("reading commits")
		fetched <- c.fetchCommits(partitions)
	}()
	ctx, cancel := context.WithTimeout(c.Context(), briefFetchTimeout)
	defer cancel()

	known := offsets{}
	select {
	case <-ctx.Done():
	case commits := <-fetched:
		for partition, commit := range commits {
			if commit.Cause == "" {
				known[partition] = commit.Offset
			}
		}
	}
	return known
}
