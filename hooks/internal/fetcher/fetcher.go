// Package fetcher is the state machine of a client's fetching: each partition's
// position and log bounds, the fetch sessions, and why a partition is not fetched.
package fetcher

import (
	"iter"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/hooks/internal/progress"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/timing"
)

// Config is what a Fetcher must know of its client.
type Config struct {
	Client Client

	Grace  time.Duration
	Period time.Duration // between two samples

	InGroup    bool // of any kind
	ShareGroup bool
	// TopicsUnreadable is set if the options do not tell what the client consumes.
	TopicsUnreadable bool
	// OffsetCallbacks is set if the application may replace the committed offsets with its own.
	OffsetCallbacks bool
	Autocommits     bool
	// KeepsTimestamps is set if the age of uncommitted records is needed.
	KeepsTimestamps bool
	// KeepsMarkers is set if polls return transaction markers.
	KeepsMarkers bool
	// SeesShareRecords is set if ShareRecordDecoded is called.
	SeesShareRecords bool
	// Starts are the offsets of kgo.ConsumePartitions.
	Starts map[string]map[int32]kgo.Offset

	FetchMaxWait         time.Duration
	MaxConcurrentFetches int // negative is no limit; 0 fetches only during a poll
}

// A Recorder is told of what the Fetcher counts. Its methods must not block.
type Recorder interface {
	// FetchedTopic is called when a topic is first fetched.
	FetchedTopic(name string) TopicRecorder
	// RecordsArrived takes an answer that had records. largest is the size of its largest partition.
	RecordsArrived(records, bytes, largest int64, now time.Time)
}

// A TopicRecorder counts for one topic. Its methods must not block.
type TopicRecorder interface {
	// Arrived takes the topic's part of one answer.
	Arrived(batches, records, bytes int64)
	// OldestArrived takes the age of the oldest record in that part.
	OldestArrived(age time.Duration)
	// Delivered takes records that were handed to the application.
	Delivered(records int64)
}

// A Group is what the Fetcher must know of the client's place in its group.
type Group struct {
	Owned       topology.Assignment
	Active      bool // it has joined, and its heartbeats are due
	Departed    bool // it has left the group
	TriedToJoin bool // it has sent a request to join

	OffsetsUnstable   bool          // its committed offsets wait for a transaction to end
	OffsetFetches     timing.Streak // failures to fetch its committed offsets
	OffsetFetchBroker int32         // where the last of them failed
	// RefusedOffsets are the partitions that franz-go gave up on, because their offsets came with an error.
	RefusedOffsets map[topology.TopicPartition]timing.Streak
}

// A Fetcher is the state of one client's fetching. The caller serializes all
// calls but those that say that they need no lock. It only reads the network.
type Fetcher struct {
	topics      topology.PerTopic[topic]
	brokers     network.PerBroker[broker] // bounded as the network's are
	group       Group                     // as of the last GroupSampled; zero for a direct consumer
	created     int32                     // partition states, which gives each its serial number
	arrivals    int                       // partitions in Fetch answers, which gives each its place
	everFetched bool                      // some answer has had records
	reassigned  bool                      // partitions were gained or lost since the last Advance
	jumps       []Jump                    // of the last jumpTTL, oldest first, and at most maxJumps
	// watchesDecodes is set while some partition needs to know whether its batches decode.
	watchesDecodes atomic.Bool

	ledger   ledger
	sources  atomic.Pointer[[]*broker] // those that have given records; the slice never changes
	decoding atomic.Int32              // answers in that state

	config   Config
	network  *network.Network
	topology *topology.Topology
	progress *progress.Progress
	recorder Recorder
	listener Listener // nil for most clients
}

// A topic is the state of fetching one topic.
type topic struct {
	partitions topology.PerPartition[partition]
	recorder   TopicRecorder // nil until the topic is fetched
	key        string        // its name on the wire; empty until then too
	polled     int64         // records, as far as is known; a correction can lower it
	reported   int64         // the most that polled has been when the recorder was told
}

// New returns the state of a client that has fetched nothing.
func New(config Config, net *network.Network, top *topology.Topology, app *progress.Progress, recorder Recorder) *Fetcher {
	f := &Fetcher{config: config, network: net, topology: top, progress: app, recorder: recorder}
	f.ledger.client = config.Client
	return f
}

func (f *Fetcher) recorderOf(t *topology.Topic, state *topic) TopicRecorder {
	if state.recorder == nil {
		state.recorder = f.recorder.FetchedTopic(t.Name)
		state.key = t.Key
		t.Fetched = true
	}
	return state.recorder
}

// GroupSampled takes the member's present state, on which the next snapshot and readings depend.
func (f *Fetcher) GroupSampled(group Group) {
	if group.Owned.Count() < f.group.Owned.Count() {
		f.reassigned = true
	}
	f.group = group
}

// TopicsForgotten is called when the topology has forgotten some topics.
func (f *Fetcher) TopicsForgotten() {
	f.ReportPolled()
	f.topics.DropForgotten()
}

// TopicRecreated forgets the offsets of a topic that was deleted and created again.
func (f *Fetcher) TopicRecreated(t *topology.Topic) {
	state := f.topics.Get(t)
	if state == nil {
		return
	}
	for index, old := range state.partitions {
		if old != nil {
			f.add(t, state, int32(index)).doubt = old.doubtAfterRecreation()
		}
	}
}

// Advance applies to each partition the requests and answers of its session that
// left it out. Doing so before a snapshot, and not for each Fetch, keeps the cost
// of a Fetch to the partitions that it lists.
// It also forgets the rereads and jumps that are over.
func (f *Fetcher) Advance(now time.Time) {
	var watchesDecodes bool
	for t, state := range f.topics.All() {
		for _, p := range state.partitions {
			if p == nil {
				continue
			}
			p.catchUp()
			f.advanceRereads(t, p, now)
			if p.rereads != nil && p.rereads.watched {
				watchesDecodes = true
			}
		}
	}
	f.watchesDecodes.Store(watchesDecodes)
	f.reassigned = false
	f.forgetOldJumps(now)
}

// Consumes reports whether the client was built to consume, or has since shown
// that it does. Close polls too, but by then the client is no longer watched.
func (f *Fetcher) Consumes() bool {
	shownByFetches := f.config.TopicsUnreadable && f.everFetched
	return f.topology.Subscription.Configured() || f.progress.EverPolled() || shownByFetches
}

// HasWork reports whether the client needs a broker in order to consume.
func (f *Fetcher) HasWork() bool { return !f.group.Departed && f.Consumes() }

// AddNeededBrokers adds the leaders of the partitions that the client consumes.
func (f *Fetcher) AddNeededBrokers(needed map[int32]bool) {
	if f.group.Departed {
		return
	}
	for t, index := range f.consumed() {
		if p := t.Partition(index); p != nil {
			needed[p.Leader] = true
		}
	}
}

// consumed yields the partitions that a member owns, or that a direct consumer has tried to fetch.
func (f *Fetcher) consumed() iter.Seq2[*topology.Topic, int32] {
	return func(yield func(*topology.Topic, int32) bool) {
		if f.config.InGroup {
			f.topology.PartitionsOf(f.group.Owned)(yield)
			return
		}
		for t, state := range f.topics.All() {
			for index, p := range state.partitions {
				if p != nil && !yield(t, int32(index)) {
					return
				}
			}
		}
	}
}
