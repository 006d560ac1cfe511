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

// sampleTimeout bounds how far apart a sample's commits and ends can be.
const sampleTimeout = 10 * time.Second

type offsets map[side.Partition]int64

// A sample is one look at the group.
type sample struct {
	at      time.Time
	roster  *roster
	owners  group.Plan // nil during a rebalance
	commits offsets    // where a new owner would begin, if that is known
	ends    offsets
	ids     map[memberKey]string
	notes   map[string]note // by member ID, the latest that is new since the last sample
}

// A sampler reads offsets through a side client, which it opens on first use.
type sampler struct {
	like  *kgo.Client
	group string
	edge  side.Edge
	// fromStart says that a partition without a commit is read from its start.
	fromStart bool

	client *kgo.Client
	// These are kept until a sample fails or the roster changes.
	locatedFor  *roster
	roster      *roster // locatedFor, with its topics' sizes
	layout      side.Layout
	coordinator int32

	standing map[side.Partition]string // the notes that were last read; nil before the first read
	notes    map[string]note           // for the next sample
}

func newSampler(like *kgo.Client, settings options.Settings) *sampler {
	s := &sampler{like: like, group: settings.Group, edge: side.End}
	if settings.ReadCommitted {
		s.edge = side.StableEnd
	}
	start, known := like.OptValue(kgo.ConsumeStartOffset).(kgo.Offset)
	s.fromStart = known && start == kgo.NewOffset().AtStart()
	return s
}

func (s *sampler) close() {
	if s.client != nil {
		s.client.Close()
	}
	s.client = nil
	s.locatedFor = nil
	s.roster = nil
	s.layout = nil
	s.standing = nil
	s.notes = nil
}

// take returns a whole sample, or why there is none.
func (s *sampler) take(ctx context.Context, r *roster) (taken sample, cause string) {
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	if s.locatedFor != r {
		cause = s.locate(ctx, r)
	}
	if cause == "" {
		taken, cause = s.read(ctx)
	}
	s.locatedFor = r
	if cause != "" {
		s.locatedFor = nil
		s.standing = nil
		s.notes = nil // nothing will say how old the next ones are
	}
	return taken, cause
}

func (s *sampler) locate(ctx context.Context, r *roster) (cause string) {
	var err error
	if s.client == nil {
		s.client, err = side.NewClient(context.WithoutCancel(ctx), s.like)
		if err != nil {
			return side.Cause(err)
		}
	}
	s.layout, err = side.Locate(ctx, s.client, r.topics)
	if err != nil {
		return side.Cause(err)
	}
	s.roster = r
	if r.Group == nil {
		s.roster, err = r.sizedBy(s.layout)
		if err != nil {
			return side.Cause(err)
		}
	}
	coordinators, err := side.FindCoordinators(ctx, s.client, []string{s.group})
	found, ok := coordinators[s.group]
	if !ok {
		return side.Cause(err)
	}
	s.coordinator = found.Broker
	return found.Cause
}

// read asks for the commits before the ends, so that none lies past its end.
func (s *sampler) read(ctx context.Context) (_ sample, cause string) {
	described := side.DescribeClassic(ctx, s.client.Broker(int(s.coordinator)), s.group)
	if described.Cause != "" {
		return sample{}, described.Cause
	}
	all, commits := s.readCommits(ctx)
	taken := sample{
		at: time.Now(), roster: s.roster, owners: s.roster.ownersIn(described),
		commits: offsets{}, ids: processesIn(described), notes: s.notes,
	}
	s.notes = nil

	var uncommitted []side.Partition
	for _, name := range all {
		switch commit := commits[name]; {
		case commit.Cause != "":
			return sample{}, commit.Cause
		case commit.Offset >= 0:
			taken.commits[name] = commit.Offset
		case s.fromStart:
			uncommitted = append(uncommitted, name)
		}
	}
	starts, cause := s.list(ctx, uncommitted, side.Start)
	if cause != "" {
		return sample{}, cause
	}
	maps.Copy(taken.commits, starts)
	taken.ends, cause = s.list(ctx, all, s.edge)
	return taken, cause
}

// readNotes looks for notes between two samples. A member that commits just before
// each sample would otherwise always have replaced its note.
func (s *sampler) readNotes(ctx context.Context) {
	defer task.Recover("reading notes")
	if s.locatedFor == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, sampleTimeout)
	defer cancel()
	s.readCommits(ctx)
}

// readCommits keeps the new notes among the commits for the next sample.
func (s *sampler) readCommits(ctx context.Context) (all []side.Partition, commits map[side.Partition]side.Commit) {
	for _, name := range s.roster.partitions() {
		all = append(all, name)
	}
	commits = side.CommitQuery{Group: s.group, Partitions: all}.Fetch(ctx, s.client.Broker(int(s.coordinator)))

	standing := map[side.Partition]string{}
	for name, commit := range commits {
		if commit.Cause != "" {
			s.standing = nil
			return all, commits
		}
		n, isNote := parseNote(commit.Metadata)
		if !isNote {
			continue
		}
		standing[name] = commit.Metadata
		isNew := s.standing != nil && s.standing[name] != commit.Metadata
		if isNew && n.serial > s.notes[n.memberID].serial {
			if s.notes == nil {
				s.notes = map[string]note{}
			}
			s.notes[n.memberID] = n
		}
	}
	s.standing = standing
	return all, commits
}

// list asks all leaders at once, and returns every partition's offset or a cause.
func (s *sampler) list(ctx context.Context, partitions []side.Partition, edge side.Edge) (_ offsets, cause string) {
	byLeader := map[int32][]side.Partition{}
	for _, name := range partitions {
		leader, cause := s.layout.Leader(name)
		if cause != "" {
			return nil, cause
		}
		byLeader[leader] = append(byLeader[leader], name)
	}

	var (
		mu      sync.Mutex
		answers = make(map[side.Partition]side.Offset, len(partitions))
		listing sync.WaitGroup
	)
	for leader, led := range byLeader {
		listing.Go(func() {
			defer task.Recover("listing offsets")
			listed := side.List(ctx, s.client.Broker(int(leader)), led, edge)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(answers, listed)
		})
	}
	listing.Wait()

	found := make(offsets, len(partitions))
	for _, name := range partitions {
		answer, answered := answers[name]
		if !answered || answer.Cause != "" {
			return nil, cmp.Or(answer.Cause, side.Cause(nil))
		}
		found[name] = answer.Offset
	}
	return found, ""
}
