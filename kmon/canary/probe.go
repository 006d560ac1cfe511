package canary

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/task"
)

const (
	// brokerTimeoutMillis is less than the 10 s for which a connection waits, so that a broker
	// whose followers do not respond has time to say so.
	brokerTimeoutMillis = 8000
	// stagger separates the starts of a broker's stages, so that they do not delay each other.
	stagger = shortestInterval / 4
)

// A prober runs one stage of one broker on a goroutine and a connection of its own, so that
// nothing else has to wait for it.
type prober struct {
	*Canary
	ctx        context.Context // ends when the broker is no longer listed at its address
	broker     *broker
	connection *connection
}

// startProbes starts a prober for each stage. The caller holds mu.
func (c *Canary) startProbes(b *broker) {
	ctx, stop := context.WithCancel(c.ctx)
	b.stop = stop
	start := func(work func(prober)) {
		c.running.Go(func() {
			p := prober{Canary: c, ctx: ctx, broker: b, connection: newConnection(c.cluster, b.address)}
			defer task.Run(panicContext, p.connection.close)
			work(p)
		})
	}

	fetching := make(chan struct{})
	start(func(p prober) { p.read(sync.OnceFunc(func() { close(fetching) })) })
	for s := range endToEnd {
		start(func(p prober) { p.repeat(s, fetching) })
	}
}

// repeat probes one stage at every interval. A stage that writes records first waits until
// the broker's reader is fetching.
func (p prober) repeat(s stage, fetching <-chan struct{}) {
	probe := p.ping
	if s.needsPartition() {
		probe = p.write
		select {
		case <-fetching:
		case <-p.ctx.Done():
		}
	}
	task.Sleep(p.ctx, time.Duration(s)*stagger)
	every(p.ctx, p.interval, func() { probe(s) })
}

// ping sends an ApiVersions request, which passes through a broker's queues and does no work.
// The connect stage uses a new connection each time, and stops timing when the request is written.
func (p prober) ping(s stage) {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName = "kmon"
	req.ClientSoftwareVersion = metrics.Version
	result := outcome{stage: s, began: time.Now()}
	sent := new(sendTimes)
	resp, err := p.connection.request(p.ctx, req, sent)
	_, written := sent.load()
	result.cause = causeOf(err)
	result.took = time.Since(written)
	if answer, ok := resp.(*kmsg.ApiVersionsResponse); ok {
		result.cause = causeOfCode(answer.ErrorCode)
	}
	if s == connect {
		result.took = written.Sub(result.began)
		p.connection.close()
	}
	p.update(p.ctx, func() {
		p.recordOutcome(p.broker, result)
		p.broker.failing[s].note(result.cause, p.broker.id, result.began, time.Now())
		p.broker.countRequest(s, result.cause)
	})
}

// A pendingRecord awaits its acknowledgement.
type pendingRecord struct {
	partition *partition
	tracked   *trackedRecord
}

// write sends one record to each of the broker's partitions, in one request.
func (p prober) write(s stage) {
	began := time.Now()
	sent := new(sendTimes)
	req, records := p.produceRequest(s, sent)
	if len(records) == 0 {
		return
	}
	resp, err := p.connection.request(p.ctx, req, sent)
	_, written := sent.load()
	took := time.Since(written)

	answers := map[int32]kmsg.ProduceResponseTopicPartition{}
	if produced, ok := resp.(*kmsg.ProduceResponse); ok {
		for _, t := range produced.Topics {
			for _, answer := range t.Partitions {
				answers[answer.Partition] = answer
			}
		}
	}
	p.update(p.ctx, func() {
		var probeCauses []string
		for _, r := range records {
			result := outcome{stage: s, cause: cmp.Or(causeOf(err), causes.NoResponse), began: began, took: took}
			if answer, ok := answers[r.partition.index]; ok {
				result.cause = causeOfCode(answer.ErrorCode)
				if result.cause == "" {
					found := r.partition.acknowledge(r.tracked, answer.BaseOffset, time.Now())
					r.partition.suspectTruncation(p.broker, found)
				}
			}
			p.recordOutcome(p.broker, result)
			if p.leads(p.broker, r.partition) {
				r.partition.failing[s].note(result.cause, p.broker.id, began, time.Now())
			}
			probeCauses = append(probeCauses, result.cause)
		}
		p.broker.countRequest(s, probeCauses...)
	})
}

func (p prober) produceRequest(s stage, sent *sendTimes) (*kmsg.ProduceRequest, []pendingRecord) {
	var records []pendingRecord
	req := kmsg.NewPtrProduceRequest()
	req.Acks = 1
	req.TimeoutMillis = brokerTimeoutMillis
	if s == fullAck {
		req.Acks = -1
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	topic := kmsg.ProduceRequestTopic{Topic: p.topic, TopicID: p.topicID}
	for _, part := range p.broker.leads {
		if !part.fetching {
			continue
		}
		p.sequence++
		tracked := part.send(p.sequence, s == fullAck, sent)
		records = append(records, pendingRecord{partition: part, tracked: tracked})
		value := record{run: p.run, sequence: p.sequence, unixNano: time.Now().UnixNano()}
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: part.index, Records: value.batch()})
	}
	req.Topics = append(req.Topics, topic)
	return req, records
}
