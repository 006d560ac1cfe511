package canary

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
)

const (
	longestPoll   = time.Second
	maxFetchBytes = 1 << 20
	// readDeadline is how long an acknowledged record may take to become readable.
	readDeadline = 10 * time.Second

	logStart, logEnd int64 = -2, -1 // as ListOffsets names them
)

// read follows the broker's partitions, as a consumer in no group would. It calls
// watching whenever it is about to fetch.
func (p prober) read(watching func()) {
	poll := min(p.interval, longestPoll)
	for p.ctx.Err() == nil {
		began := time.Now()
		advanced := false
		contained(func() {
			p.position()
			if req, from := p.fetchRequest(poll); len(from) > 0 {
				watching()
				advanced = p.fetch(req, from)
			}
		})
		if !advanced && time.Since(began) < poll/2 { // nothing waited, so this could spin
			sleep(p.ctx, poll/4)
		}
	}
}

// position puts new partitions at their log's end, and adrift ones back inside it.
func (p prober) position() {
	var wanted []*partition
	began := time.Now()
	p.mu.Lock()
	for _, part := range p.broker.leads {
		if (!part.positioned || part.adrift) && !began.Before(part.restUntil) {
			wanted = append(wanted, part)
		}
	}
	p.mu.Unlock()
	if len(wanted) == 0 {
		return
	}

	starts, err := p.listOffsets(wanted, logStart)
	var ends map[int32]kmsg.ListOffsetsResponseTopicPartition
	if err == nil {
		ends, err = p.listOffsets(wanted, logEnd)
	}
	p.update(p.ctx, func() {
		var all []string
		for _, part := range wanted {
			start, hasStart := starts[part.index]
			end, hasEnd := ends[part.index]
			cause := cmp.Or(causeOf(err), causes.NoResponse)
			if hasStart && hasEnd {
				cause = causeOfCode(cmp.Or(start.ErrorCode, end.ErrorCode))
			}
			switch {
			case !p.leads(p.broker, part):
			case cause != "":
				p.failRead(part, cause, began)
				all = append(all, cause)
			case part.positioned:
				part.seek(start.Offset, end.Offset)
				part.adrift = false
			default:
				part.position = end.Offset
				part.positioned = true
			}
		}
		p.broker.countRound(endToEnd, all...)
	})
}

func (p prober) listOffsets(parts []*partition, bound int64) (map[int32]kmsg.ListOffsetsResponseTopicPartition, error) {
	topic := kmsg.ListOffsetsRequestTopic{Topic: p.topic}
	for _, part := range parts {
		asked := kmsg.NewListOffsetsRequestTopicPartition()
		asked.Partition = part.index
		asked.Timestamp = bound
		topic.Partitions = append(topic.Partitions, asked)
	}
	req := kmsg.NewPtrListOffsetsRequest()
	req.Topics = append(req.Topics, topic)
	resp, err := p.link.request(p.ctx, req, new(writes))

	answers := map[int32]kmsg.ListOffsetsResponseTopicPartition{}
	if listed, ok := resp.(*kmsg.ListOffsetsResponse); ok {
		for _, t := range listed.Topics {
			for _, answer := range t.Partitions {
				answers[answer.Partition] = answer
			}
		}
	}
	return answers, err
}

// fetchRequest also returns the offset from which it asks for each partition.
func (p prober) fetchRequest(poll time.Duration) (req *kmsg.FetchRequest, from map[*partition]int64) {
	req = kmsg.NewPtrFetchRequest()
	from = map[*partition]int64{}
	req.MaxWaitMillis = int32(poll.Milliseconds())
	req.MinBytes = 1
	req.MaxBytes = maxFetchBytes
	req.SessionEpoch = -1
	p.mu.Lock()
	defer p.mu.Unlock()
	topic := kmsg.FetchRequestTopic{Topic: p.topic, TopicID: p.topicID}
	for _, part := range p.broker.leads {
		if !part.positioned || part.adrift || time.Now().Before(part.restUntil) {
			continue
		}
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.Partition = part.index
		asked.FetchOffset = part.position
		asked.PartitionMaxBytes = maxFetchBytes / int32(len(p.broker.leads)) // a busy one must not starve the rest
		topic.Partitions = append(topic.Partitions, asked)
		from[part] = part.position
		part.watched = true
	}
	req.Topics = append(req.Topics, topic)
	return req, from
}

// A stretch is what one fetch gave of one partition.
type stretch struct {
	cause string
	own   []sighting
	next  int64
}

type sighting struct {
	sequence uint64
	offset   int64
}

// fetch reports whether any position advanced.
func (p prober) fetch(req *kmsg.FetchRequest, from map[*partition]int64) (advanced bool) {
	began := time.Now()
	resp, err := p.link.request(p.ctx, req, new(writes))
	arrived := time.Now()

	answers := map[int32]*kmsg.FetchResponseTopicPartition{}
	if fetched, ok := resp.(*kmsg.FetchResponse); ok {
		err = kerr.ErrorForCode(fetched.ErrorCode)
		for _, t := range fetched.Topics {
			for _, answer := range t.Partitions {
				answers[answer.Partition] = &answer
			}
		}
	}
	stretches := map[*partition]stretch{}
	for part, offset := range from {
		stretches[part] = stretch{cause: cmp.Or(causeOf(err), causes.NoResponse)}
		if answer := answers[part.index]; answer != nil {
			stretches[part] = p.parse(answer, offset)
		}
	}

	p.update(p.ctx, func() {
		var all []string
		for part, s := range stretches {
			if !p.leads(p.broker, part) || part.position != from[part] {
				continue
			}
			if s.cause == "" {
				advanced = advanced || s.next > part.position
				if p.take(part, s, arrived) {
					all = append(all, "")
				}
				if s.next <= from[part] && part.withholds(began.Add(-readDeadline)) {
					s.cause = causes.NotFetched
				}
			}
			if s.cause == "" {
				part.failing[endToEnd] = streak{}
				continue
			}
			part.adrift = s.cause == kerr.OffsetOutOfRange.Message
			p.failRead(part, s.cause, began)
			all = append(all, s.cause)
		}
		p.broker.countRound(endToEnd, all...)
	})
	return advanced
}

func (p prober) parse(answer *kmsg.FetchResponseTopicPartition, from int64) stretch {
	opts := kgo.ProcessFetchPartitionOpts{Offset: from, Topic: p.topic, Partition: answer.Partition}
	fetched, next := kgo.ProcessFetchPartition(opts, answer, kgo.DefaultDecompressor(), nil)
	s := stretch{cause: causeOf(fetched.Err), next: next}
	for _, stored := range fetched.Records {
		if r, ok := decodeRecord(stored.Value); ok && r.run == p.run {
			s.own = append(s.own, sighting{r.sequence, stored.Offset})
		}
	}
	return s
}

// take enters a stretch in the ledger, and reports whether it completed a probe.
func (p prober) take(part *partition, s stretch, arrived time.Time) (completed bool) {
	for _, seen := range s.own {
		first, harm := part.read(seen.sequence, seen.offset)
		p.broker.blame(part, harm)
		if first != nil && first.durable {
			_, written := first.writes.load()
			p.tally(p.broker, outcome{stage: endToEnd, began: written, took: max(arrived.Sub(written), 0)})
			completed = true
		}
	}
	part.position = max(part.position, s.next)
	p.broker.blame(part, part.audit(arrived, 2*p.interval))
	return completed
}

func (p prober) failRead(part *partition, cause string, began time.Time) {
	now := time.Now()
	p.tally(p.broker, outcome{stage: endToEnd, cause: cause, began: began})
	part.failing[endToEnd].note(cause, p.broker.id, began, now)
	part.restUntil = now.Add(min(p.interval, longestPoll))
}
