package canary

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/metrics"
)

const (
	// brokerTimeoutMillis is under a link's 10 s, so that a broker that waits in
	// vain for its followers can say so.
	brokerTimeoutMillis = 8000
	// stagger keeps a broker's stages from measuring each other.
	stagger = shortestInterval / 4
)

// A prober works on one stage of one broker, so that nothing else waits for it.
type prober struct {
	*Canary
	ctx    context.Context
	broker *broker
	link   *link
}

func (c *Canary) startProbes(b *broker) {
	ctx, stop := context.WithCancel(c.ctx)
	b.stop = stop
	start := func(work func(prober)) {
		c.running.Go(func() {
			p := prober{c, ctx, b, newLink(c.cluster, b.address)}
			defer contained(p.link.close)
			work(p)
		})
	}

	reading := make(chan struct{})
	start(func(p prober) { p.read(sync.OnceFunc(func() { close(reading) })) })
	for s := range endToEnd {
		start(func(p prober) {
			probe := p.ping
			if s >= leaderAck {
				probe = p.write
				select {
				case <-reading:
				case <-ctx.Done():
				}
			}
			sleep(ctx, time.Duration(s)*stagger)
			every(ctx, c.interval, func() { probe(s) })
		})
	}
}

// ping asks for ApiVersions, which passes through a broker's queues and does no
// work. To time connecting, it takes a new connection and stops the clock at the write.
func (p prober) ping(s stage) {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName = "kmon"
	req.ClientSoftwareVersion = metrics.Version
	o := outcome{stage: s, began: time.Now()}
	w := new(writes)
	resp, err := p.link.request(p.ctx, req, w)
	_, written := w.load()
	o.cause = causeOf(err)
	o.took = time.Since(written)
	if answer, ok := resp.(*kmsg.ApiVersionsResponse); ok {
		o.cause = causeOfCode(answer.ErrorCode)
	}
	if s == connect {
		o.took = written.Sub(o.began)
		p.link.close()
	}
	p.update(p.ctx, func() {
		p.tally(p.broker, o)
		p.broker.failing[s].note(o.cause, p.broker.id, o.began, time.Now())
		p.broker.countRound(s, o.cause)
	})
}

// A sent record awaits its acknowledgement.
type sent struct {
	partition *partition
	entry     *entry
}

// write sends one record to each of the broker's partitions, in one request.
func (p prober) write(s stage) {
	began := time.Now()
	w := new(writes)
	req, records := p.produceRequest(s, w)
	if len(records) == 0 {
		return
	}
	resp, err := p.link.request(p.ctx, req, w)
	_, written := w.load()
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
		var all []string
		for _, r := range records {
			o := outcome{stage: s, cause: cmp.Or(causeOf(err), causes.NoResponse), began: began, took: took}
			if answer, ok := answers[r.partition.index]; ok {
				o.cause = causeOfCode(answer.ErrorCode)
				if o.cause == "" {
					p.broker.blame(r.partition, r.partition.acknowledge(r.entry, answer.BaseOffset, time.Now()))
				}
			}
			p.tally(p.broker, o)
			if p.leads(p.broker, r.partition) {
				r.partition.failing[s].note(o.cause, p.broker.id, began, time.Now())
			}
			all = append(all, o.cause)
		}
		p.broker.countRound(s, all...)
	})
}

func (p prober) produceRequest(s stage, w *writes) (req *kmsg.ProduceRequest, records []sent) {
	req = kmsg.NewPtrProduceRequest()
	req.Acks = 1
	req.TimeoutMillis = brokerTimeoutMillis
	if s == fullAck {
		req.Acks = -1
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	topic := kmsg.ProduceRequestTopic{Topic: p.topic, TopicID: p.topicID}
	for _, part := range p.broker.leads {
		if !part.watched {
			continue
		}
		p.sequence++
		records = append(records, sent{part, part.send(p.sequence, s == fullAck, w)})
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{
			Partition: part.index, Records: record{p.run, p.sequence, time.Now().UnixNano()}.batch(),
		})
	}
	req.Topics = append(req.Topics, topic)
	return req, records
}
