// Package producer is the state machine of a client's producing: which batches
// wait for an acknowledgement, whether the promises run, and what is to blame
// when nothing moves.
package producer

import (
	"time"

	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/timing"
)

// Config is what a Producer must know of its client.
type Config struct {
	Grace  time.Duration
	Period time.Duration // between two calls to Tick

	Linger             time.Duration
	ManualFlushing     bool
	MaxBufferedRecords int64
	MaxBufferedBytes   int64 // 0 is no limit
	Transactional      bool
}

// A Recorder is told of what the Producer counts.
type Recorder interface {
	// ProducedTopic is called when a topic first has something to count.
	ProducedTopic(name string) TopicRecorder
}

// A TopicRecorder counts for one topic. Its methods must not block.
type TopicRecorder interface {
	// Acknowledged takes the topic's batches that one answer has accepted.
	Acknowledged(batches, records, bytes int64, now time.Time)
	// Refused takes records that a broker has refused for good.
	Refused(cause string, records int64)
	// PromiseFailed takes one record whose promise got an error, for whatever reason.
	PromiseFailed(cause string)
}

// A Producer is the state of one client's producing. The caller serializes all
// calls but those to PromiseBegan. It only reads the network.
type Producer struct {
	promises promises

	inFlight int64 // Produce requests that await an answer
	// The count of promises will reach expected once those of the last answer have
	// begun. It stood at expectedFrom when, at expectedAt, an answer first found it there.
	expected       int64
	expectedFrom   int64
	expectedAt     time.Time
	settledAt      time.Time // an answer last acknowledged or refused a batch for good
	settledRecords int64     // acknowledged, refused for good or given up; it never falls

	buffer       buffer
	transactions transactions
	topics       topology.PerTopic[topic]
	rejecting    map[*topology.Topic]*topic    // those whose failed records are still remembered
	rejectedAt   time.Time                     // a record last failed, other than by the application's wish
	truncations  map[topicPartition]truncation // each is dropped after truncationTTL

	excusedAt time.Time // the network last explained why nothing moves
	blockedAt time.Time // the last promise was last found to be blocked
	// awakeSince is when the present wait began, moved on by any suspension since.
	awakeSince time.Time

	config   Config
	network  *network.Network
	topology *topology.Topology
	recorder Recorder
}

// A topic is the state of producing to one topic.
type topic struct {
	partitions topology.PerPartition[partition]
	produced   bool          // a Produce has been sent for it
	recorder   TopicRecorder // nil until there is something to count

	acknowledged  int64 // records
	largestRecord int64 // the size on the wire of the largest batch of one record
	rejections    *rejections
}

// New returns the state of a client that has produced nothing.
func New(config Config, net *network.Network, top *topology.Topology, recorder Recorder) *Producer {
	return &Producer{config: config, network: net, topology: top, recorder: recorder}
}

func (p *Producer) recorderOf(t *topology.Topic, state *topic) TopicRecorder {
	if state.recorder == nil {
		state.recorder = p.recorder.ProducedTopic(t.Name)
	}
	return state.recorder
}

// TopicsForgotten is called when the topology has forgotten some topics.
func (p *Producer) TopicsForgotten() {
	p.topics.DropForgotten()
	for t := range p.rejecting {
		if p.topics.Get(t) == nil {
			delete(p.rejecting, t)
		}
	}
}

// Tick is called once a period, after BufferSampled. count returns the buffered
// records, and the time just after it has read them.
func (p *Producer) Tick(count func() (int64, time.Time), now time.Time) {
	p.promises.checkPace()
	leftBehind := p.promises.sample(count)
	timing.HoldSince(&p.buffer.backlogSince, leftBehind, now.Add(-p.config.Period))
	if now.Sub(p.stillSince()) >= p.config.Period {
		p.Advance(now)
	}
	p.forgetOldRejections(now)
	p.forgetOldTruncations(now)
}

// Advance notes whether the network explains why records are waiting, or a
// promise is blocked. Later snapshots depend on both.
func (p *Producer) Advance(now time.Time) {
	if p.buffer.records == 0 || !p.network.Gaps.SeesProduce() {
		return
	}
	if p.inFlight > 0 || p.networkCause(now) != "" || p.anyWait(now) {
		p.excusedAt = now
		return
	}
	if p.promisesBehind() || p.config.ManualFlushing {
		return
	}
	if p.lastPromiseMayRun() && p.pastGrace(p.unexplainedSince(), now) {
		p.blockedAt = now
	}
}

// Resumed keeps a time in which the process did not run from counting against the producer.
func (p *Producer) Resumed(suspended time.Duration, now time.Time) {
	since := timing.Latest(p.stillSince(), p.excusedAt)
	if p.promisesBehind() {
		since = timing.Latest(p.buffer.promiseAt, p.expectedAt)
	}
	p.awakeSince = timing.Earliest(timing.Latest(since, p.awakeSince).Add(suspended), now)
}

// HasWork reports whether the client needs a broker in order to produce.
func (p *Producer) HasWork(now time.Time) bool {
	// Under acks=0 the buffer empties into a frozen broker's connection.
	producing := p.buffer.records > 0 || now.Sub(p.buffer.promiseAt) <= network.RetryWindow
	return producing || p.transactions.needsCoordinator() || now.Sub(p.rejectedAt) <= p.config.Grace
}

// AddNeededBrokers adds the brokers that the producer is known to have work for.
func (p *Producer) AddNeededBrokers(needed map[int32]bool) {
	hasBacklog := !p.buffer.backlogSince.IsZero()
	for t, state := range p.topics.All() {
		for i := range t.Partitions {
			if p.awaitsAck(state.partitions.Get(int32(i))) || state.produced && hasBacklog {
				needed[t.Partitions[i].Leader] = true
			}
		}
	}
	if p.transactions.needsCoordinator() {
		needed[p.transactions.coordinator] = true
	}
}

// TopicUse is what the tuning advice needs to know of one topic.
type TopicUse struct {
	Produced      bool
	LargestRecord int64 // the size on the wire of the largest batch of one record
	TooLarge      bool  // a record has been refused for its size
}

// Use returns the zero value for a topic that the producer has not used.
func (p *Producer) Use(t *topology.Topic) TopicUse {
	state := p.topics.Get(t)
	if state == nil {
		return TopicUse{}
	}
	tooLarge := state.rejections != nil && state.rejections.tooLarge
	return TopicUse{Produced: state.produced, LargestRecord: state.largestRecord, TooLarge: tooLarge}
}
