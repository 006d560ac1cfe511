package canary

import (
	"cmp"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/task"
)

const (
	// longestPoll is the most that a Fetch request may wait at the broker.
	longestPoll   = time.Second
	maxFetchBytes = 1 << 20
	// readDeadline is how long an acknowledged record may take to become readable.
	readDeadline = 10 * time.Second

	// The timestamps with which ListOffsets asks for the bounds of a log.
	logStart int64 = -2
	logEnd   int64 = -1
)

// read follows the broker's partitions, as a consumer without a group would. It calls
// beforeFetch whenever it is about to fetch.
func (p prober) read(beforeFetch func()) {
	poll := min(p.interval, longestPoll)
	for p.ctx.Err() == nil {
		began := time.Now()
		advanced := false
		task.Run(panicContext, func() {
			p.position()
			if req, from := p.fetchRequest(poll); len(from) > 0 {
				beforeFetch()
				advanced = p.fetch(req, from)
			}
		})
		returnedEarly := time.Since(began) < poll/2
		if !advanced && returnedEarly { // without a pause, this loop would spin
			task.Sleep(p.ctx, poll/4)
		}
	}
}

// needsPosition reports whether the partition has no offset from which it can be fetched.
func (p *partition) needsPosition() bool { return !p.positioned || p.outOfRange }

// position starts new partitions at the end of their log, and moves those that are out of
// range back inside it.
func (p prober) position() {
	var wanted []*partition
	began := time.Now()
	p.mu.Lock()
	for _, part := range p.broker.leads {
		if part.needsPosition() && !began.Before(part.retryAt) {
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
		var probeCauses []string
		for _, part := range wanted {
			start, hasStart := starts[part.index]
			end, hasEnd := ends[part.index]
			cause := cmp.Or(causeOf(err), causes.NoResponse)
			if hasStart && hasEnd {
				cause = causeOfCode(cmp.Or(start.ErrorCode, end.ErrorCode))
			}
			switch {
			case !p.leads(p.broker, part):
				// Its new leader's reader will position it.
			case cause != "":
				p.failRead(part, cause, began)
				probeCauses = append(probeCauses, cause)
			case part.positioned:
				part.seek(start.Offset, end.Offset)
				part.outOfRange = false
			default:
				part.position = end.Offset
				part.positioned = true
			}
		}
		p.broker.countRequest(endToEnd, probeCauses...)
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
	resp, err := p.connection.request(p.ctx, req, new(sendTimes))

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
		if part.needsPosition() || time.Now().Before(part.retryAt) {
			continue
		}
		asked := kmsg.NewFetchRequestTopicPartition()
		asked.Partition = part.index
		asked.FetchOffset = part.position
		asked.PartitionMaxBytes = maxFetchBytes / int32(len(p.broker.leads)) // so that a busy partition cannot starve the rest
		topic.Partitions = append(topic.Partitions, asked)
		from[part] = part.position
		part.fetching = true
	}
	req.Topics = append(req.Topics, topic)
	return req, from
}

// A fetchedPartition is what one fetch returned for one partition.
type fetchedPartition struct {
	cause string        // empty for a success
	own   []foundRecord // this canary's records, in the order of the log
	next  int64         // the offset to fetch next
}

type foundRecord struct {
	sequence uint64
	offset   int64
}

// fetch reports whether any position advanced.
func (p prober) fetch(req *kmsg.FetchRequest, from map[*partition]int64) (advanced bool) {
	began := time.Now()
	resp, err := p.connection.request(p.ctx, req, new(sendTimes))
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
	fetchedBy := map[*partition]fetchedPartition{}
	for part, offset := range from {
		fetchedBy[part] = fetchedPartition{cause: cmp.Or(causeOf(err), causes.NoResponse)}
		if answer := answers[part.index]; answer != nil {
			fetchedBy[part] = p.parse(answer, offset)
		}
	}

	p.update(p.ctx, func() {
		var probeCauses []string
		for part, fetched := range fetchedBy {
			outdated := !p.leads(p.broker, part) || part.position != from[part]
			if outdated {
				continue
			}
			cause := fetched.cause
			if cause == "" {
				progressed := fetched.next > part.position
				if progressed {
					advanced = true
				}
				completed := p.trackFetched(part, fetched, arrived)
				if completed {
					probeCauses = append(probeCauses, "")
				}
				if !progressed && part.hasUnread(began.Add(-readDeadline)) {
					cause = causes.NotFetched
				}
			}
			if cause == "" {
				part.failing[endToEnd].Reset()
				continue
			}
			part.outOfRange = cause == kerr.OffsetOutOfRange.Message
			p.failRead(part, cause, began)
			probeCauses = append(probeCauses, cause)
		}
		p.broker.countRequest(endToEnd, probeCauses...)
	})
	return advanced
}

func (p prober) parse(answer *kmsg.FetchResponseTopicPartition, from int64) fetchedPartition {
	opts := kgo.ProcessFetchPartitionOpts{Offset: from, Topic: p.topic, Partition: answer.Partition}
	fetched, next := kgo.ProcessFetchPartition(opts, answer, kgo.DefaultDecompressor(), nil)
	result := fetchedPartition{cause: causeOf(fetched.Err), next: next}
	for _, stored := range fetched.Records {
		if r, ok := decodeRecord(stored.Value); ok && r.run == p.run {
			result.own = append(result.own, foundRecord{sequence: r.sequence, offset: stored.Offset})
		}
	}
	return result
}

// trackFetched gives what was fetched to the partition's tracker, and reports whether that
// completed an end-to-end probe. The caller holds mu.
func (p prober) trackFetched(part *partition, fetched fetchedPartition, arrived time.Time) bool {
	completed := false
	for _, own := range fetched.own {
		first, found := part.read(own.sequence, own.offset)
		p.broker.addAnomalies(part, found)
		if first != nil && first.durable {
			_, written := first.sendTimes.load()
			p.recordOutcome(p.broker, outcome{stage: endToEnd, began: written, took: max(arrived.Sub(written), 0)})
			completed = true
		}
	}
	part.position = max(part.position, fetched.next)
	lost := part.findLost(arrived, 2*p.interval)
	p.broker.addAnomalies(part, lost)
	return completed
}

// failRead records a failed end-to-end probe, and delays the next. The caller holds mu.
func (p prober) failRead(part *partition, cause string, began time.Time) {
	now := time.Now()
	p.recordOutcome(p.broker, outcome{stage: endToEnd, cause: cause, began: began})
	part.failing[endToEnd].note(cause, p.broker.id, began, now)
	part.retryAt = now.Add(min(p.interval, longestPoll))
}
