package level

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/assign/internal/group"
	"example.com/kmon/internal/options"
	"example.com/kmon/internal/side"
	"example.com/kmon/internal/task"
)

// sampleTimeout bounds a sample, and so the time between its commits and its log ends.
const sampleTimeout = 10 * time.Second

// offsets has an offset for each of some partitions.
type offsets map[side.Partition]int64

// A sample is the group's assignment and offsets at one time.
type sample struct {
	at     time.Time
	joined *joinedGroup // its Group is never nil
	owners group.Plan   // nil during a rebalance
	// commits has the offset at which a new owner would begin each partition. For
	// a partition without a commit, that is the log's start if the client consumes
	// from there. Otherwise the partition is missing.
	commits   offsets
	ends      offsets // of every partition
	memberIDs map[memberKey]string
	notes     map[string]note // by member ID, the latest of those that are new since the last sample
}

// A sampler reads the group's offsets through a side client, which is a separate
// client that connects as the user's does. Only Run's goroutine uses it.
type sampler struct {
	userClient *kgo.Client // only its settings are used
	group      string
	endEdge    side.Edge // the end of a log for the client's isolation level
	// consumesFromStart is true if the client reads a partition that has no commit
	// from the log's start.
	consumesFromStart bool

	sideClient *kgo.Client // nil before the first sample, and after close

	// locatedFor is the group for which the three fields below it were looked up.
	// It is nil if they must be looked up again, as after a failed sample.
	locatedFor  *joinedGroup
	joined      *joinedGroup // locatedFor, but always with its partition counts
	layout      side.Layout
	coordinator int32

	// lastNotes has the metadata of the commits that had a note at the last read. It
	// is nil if there was no such read or it failed. The notes of the next read may
	// then be of any age, so none of them counts as new.
	lastNotes map[side.Partition]string
	newNotes  map[string]note // for the next sample, by member ID; may be nil
}

func newSampler(userClient *kgo.Client, settings options.Settings) *sampler {
	s := &sampler{userClient: userClient, group: settings.Group, endEdge: side.End}
	if settings.ReadCommitted {
		s.endEdge = side.StableEnd
	}
	start, known := userClient.OptValue(kgo.ConsumeStartOffset).(kgo.Offset)
	s.consumesFromStart = known && start == kgo.NewOffset().AtStart()
	return s
}

// close closes the side client and forgets all that was read. The next sample
// opens a new client.
func (s *sampler) close() {
	if s.sideClient != nil {
		s.sideClient.Close()
	}
	s.sideClient = nil
	s.joined = nil
	s.layout = nil
	s.invalidate()
}

// invalidate makes the next sample look up the brokers again, and forgets the notes.
func (s *sampler) invalidate() {
	s.locatedFor = nil
	s.lastNotes = nil
	s.newNotes = nil
}

// take returns a complete sample, or the cause of its failure.
func (s *sampler) take(ctx context.Context, joined *joinedGroup) (taken sample, cause string) {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	if s.locatedFor != joined {
		cause = s.locate(ctx, joined)
	}
	if cause == "" {
		taken, cause = s.read(ctx)
	}
	if cause != "" {
		s.invalidate()
		return sample{}, cause
	}
	s.locatedFor = joined
	return taken, ""
}

// locate looks up the partitions' leaders and the group's coordinator. It returns
// the cause of a failure, or "".
func (s *sampler) locate(ctx context.Context, joined *joinedGroup) (cause string) {
	var err error
	if s.sideClient == nil {
		s.sideClient, err = side.NewClient(context.WithoutCancel(ctx), s.userClient)
		if err != nil {
			return side.Cause(err)
		}
	}
	s.layout, err = side.Locate(ctx, s.sideClient, joined.topics)
	if err != nil {
		return side.Cause(err)
	}
	s.joined = joined
	if joined.Group == nil {
		s.joined, err = joined.withPartitionCounts(s.layout)
		if err != nil {
			return side.Cause(err)
		}
	}
	coordinators, err := side.FindCoordinators(ctx, s.sideClient, []string{s.group})
	coordinator, found := coordinators[s.group]
	if !found {
		return side.Cause(err)
	}
	s.coordinator = coordinator.Broker
	return coordinator.Cause
}

func (s *sampler) coordinatorBroker() *kgo.Broker { return s.sideClient.Broker(int(s.coordinator)) }

// read sends the requests of a sample. It asks for the commits before the log
// ends, so that no commit lies past its log's end.
func (s *sampler) read(ctx context.Context) (taken sample, cause string) {
	described := side.DescribeClassic(ctx, s.coordinatorBroker(), s.group)
	if described.Cause != "" {
		return sample{}, described.Cause
	}
	partitions := s.partitions()
	commits := s.fetchCommits(ctx, partitions)
	s.collectNotes(commits)
	taken = sample{
		at:        time.Now(),
		joined:    s.joined,
		owners:    s.joined.ownersIn(described),
		commits:   offsets{},
		memberIDs: memberIDsIn(described),
		notes:     s.newNotes,
	}
	s.newNotes = nil

	var readFromStart []side.Partition
	for _, partition := range partitions {
		commit := commits[partition]
		switch {
		case commit.Cause != "":
			return sample{}, commit.Cause
		case commit.Offset >= 0:
			taken.commits[partition] = commit.Offset
		case s.consumesFromStart:
			readFromStart = append(readFromStart, partition)
		}
	}
	starts, cause := s.listOffsets(ctx, readFromStart, side.Start)
	if cause != "" {
		return sample{}, cause
	}
	maps.Copy(taken.commits, starts)
	taken.ends, cause = s.listOffsets(ctx, partitions, s.endEdge)
	return taken, cause
}

// readNotes reads the commits only for their notes, which it keeps for the next sample.
func (s *sampler) readNotes(ctx context.Context) {
	defer task.Recover("reading notes")
	if s.locatedFor == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	commits := s.fetchCommits(ctx, s.partitions())
	s.collectNotes(commits)
}

func (s *sampler) partitions() []side.Partition {
	var all []side.Partition
	for _, partition := range s.joined.allPartitions() {
		all = append(all, partition)
	}
	return all
}

func (s *sampler) fetchCommits(ctx context.Context, partitions []side.Partition) map[side.Partition]side.Commit {
	query := side.CommitQuery{Group: s.group, Partitions: partitions}
	return query.Fetch(ctx, s.coordinatorBroker())
}

// collectNotes adds to s.newNotes the notes that were written since the last read.
func (s *sampler) collectNotes(commits map[side.Partition]side.Commit) {
	present := map[side.Partition]string{}
	for partition, commit := range commits {
		if commit.Cause != "" {
			s.lastNotes = nil
			return
		}
		n, isNote := parseNote(commit.Metadata)
		if !isNote {
			continue
		}
		present[partition] = commit.Metadata
		isNew := s.lastNotes != nil && s.lastNotes[partition] != commit.Metadata
		if isNew && n.serial > s.newNotes[n.memberID].serial {
			if s.newNotes == nil {
				s.newNotes = map[string]note{}
			}
			s.newNotes[n.memberID] = n
		}
	}
	s.lastNotes = present
}

// listOffsets asks all leaders at once for one edge of their partitions' logs. It
// returns every partition's offset, or the cause for the first that is unknown.
func (s *sampler) listOffsets(ctx context.Context, partitions []side.Partition, edge side.Edge) (_ offsets, cause string) {
	byLeader, leaderless := s.layout.ByLeader(partitions)
	if len(leaderless) > 0 {
		return nil, leaderless[0].Cause
	}

	var mu sync.Mutex // guards answers
	answers := make(map[side.Partition]side.Offset, len(partitions))
	byLeader.Ask("listing offsets", func(leader int32, led []side.Partition) {
		listed := side.ListOffsets(ctx, s.sideClient.Broker(int(leader)), led, edge)
		mu.Lock()
		defer mu.Unlock()
		maps.Copy(answers, listed)
	})

	found := make(offsets, len(partitions))
	for _, partition := range partitions {
		answer, answered := answers[partition]
		if !answered || answer.Cause != "" {
			return nil, cmp.Or(answer.Cause, side.Cause(nil))
		}
		found[partition] = answer.Offset
	}
	return found, ""
}
