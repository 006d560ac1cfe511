package producer_test

import (
	"errors"
	"os"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/hooks/internal/network"
	"example.com/kmon/hooks/internal/producer"
	"example.com/kmon/hooks/internal/topology"
	"example.com/kmon/internal/causes"
	"example.com/kmon/internal/wire"
)

const (
	broker      = 1
	recordBytes = 100
)

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func at(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }

// A script plays franz-go and a broker for a Producer. The topic orders has two partitions.
type script struct {
	*producer.Producer
	network  *network.Network
	topology *topology.Topology
	now      time.Time

	buffer   []time.Time     // when each buffered record was accepted
	inFlight []*wire.Request // oldest first
	counts   map[string]int64
}

// An event is one thing that happens to the Producer.
type event func(*script)

func newScript(config producer.Config) *script {
	config.Grace = 30 * time.Second
	config.Period = time.Second
	s := &script{network: network.New(network.Config{Grace: config.Grace}), now: start, counts: map[string]int64{}}
	s.topology = topology.New(topology.Subscription{}, s.network)
	s.Producer = producer.New(config, s.network, s.topology, s)
	leaders(broker, broker)(s)
	return s
}

// read does what the client does for Facts.
func (s *script) read() producer.Snapshot {
	s.BufferSampled(s, s.now)
	s.Advance(s.now)
	return s.Snapshot(s.now)
}

func (s *script) BufferedProduceRecords() int64 { return int64(len(s.buffer)) }
func (s *script) BufferedProduceBytes() int64   { return recordBytes * int64(len(s.buffer)) }

func (s *script) ProducedTopic(string) producer.TopicRecorder { return recorder(s.counts) }

type recorder map[string]int64

func (r recorder) Acknowledged(_, records, _ int64, _ time.Time) { r["acknowledged"] += records }
func (r recorder) Refused(cause string, records int64)           { r["refused "+cause] += records }
func (r recorder) PromiseFailed(cause string)                    { r["failed "+cause]++ }

func all(events ...event) event {
	return func(s *script) {
		for _, e := range events {
			e(s)
		}
	}
}

func repeat(times int, events ...event) event {
	return func(s *script) {
		for range times {
			all(events...)(s)
		}
	}
}

// wait ticks once a second, as the client does.
func wait(seconds int) event {
	return repeat(seconds, func(s *script) {
		s.now = s.now.Add(time.Second)
		s.BufferSampled(s, s.now)
		s.Tick(func() (int64, time.Time) { return s.BufferedProduceRecords(), s.now }, s.now)
		s.Snapshot(s.now.Add(time.Hour)) // reading changes nothing
	})
}

func suspend(seconds int) event {
	return func(s *script) {
		d := time.Duration(seconds) * time.Second
		s.now = s.now.Add(d)
		s.Resumed(d, s.now)
	}
}

func accept(records int) event {
	return repeat(records, func(s *script) { s.buffer = append(s.buffer, s.now.Add(time.Nanosecond)) })
}

func send(partition int32, records int64) event { return sendFrom(0, partition, records) }

// sendFrom sends a batch whose first record has that sequence number.
func sendFrom(sequence, partition int32, records int64) event {
	return func(s *script) {
		batches := wire.Batches{Count: 1, Records: records, Bytes: records * recordBytes, LastSequence: sequence}
		batches.Last.Millis = s.now.UnixMilli()
		r := &wire.Request{Key: kmsg.Produce, Broker: broker, At: s.now}
		r.Topics = []wire.Topic{{Name: []byte("orders"), Partitions: []wire.Partition{{Index: partition, Batches: batches}}}}
		s.ProduceSent(r)
		s.inFlight = append(s.inFlight, r)
	}
}

func (s *script) takeOldest() *wire.Request {
	r := s.inFlight[0]
	s.inFlight = s.inFlight[1:]
	return r
}

func answerCode(code int16) event { return answer(wire.Partition{Err: code}) }

func answer(partition wire.Partition) event {
	return func(s *script) {
		r := s.takeOldest()
		partition.Index = r.Topics[0].Partitions[0].Index
		a := &wire.Answer{At: s.now}
		a.Topics = []wire.Topic{{Name: []byte("orders"), Partitions: []wire.Partition{partition}}}
		s.ProduceAnswered(r, a)
	}
}

func acknowledge() event           { return answerCode(0) }
func refuse(err *kerr.Error) event { return answerCode(err.Code) }

func timeOut() event {
	return func(s *script) {
		r := s.takeOldest()
		s.ProduceAbandoned(r)
		s.network.RequestFailed(broker, kmsg.Produce, os.ErrDeadlineExceeded, r.At, s.now)
	}
}

// promises runs that many to their end. franz-go frees a record's place before its promise runs.
func promises(records int) event {
	return repeat(records, func(s *script) {
		s.PromiseBegan(s.buffer[0].UnixNano(), 0)
		s.buffer = s.buffer[1:]
	})
}

func failPromise(cause string) event {
	return func(s *script) {
		record := producer.FailedRecord{Topic: "orders", Timestamp: s.buffer[0], Cause: cause}
		promises(1)(s)
		s.PromiseFailed(record, s.now)
	}
}

// produce takes records of partition 0 from the application to their promises.
func produce(records int) event {
	return all(accept(records), send(0, int64(records)), acknowledge(), promises(records))
}

func describe(topic wire.Topic) event {
	return func(s *script) {
		s.topology.MetadataAnswered(&wire.Answer{At: s.now, Summary: wire.Summary{Topics: []wire.Topic{topic}}})
	}
}

func leaders(first, second int32) event {
	return describe(wire.Topic{Name: []byte("orders"), Partitions: []wire.Partition{{Index: 0, Leader: first}, {Index: 1, Leader: second}}})
}

func dialFails(id int32) event {
	return func(s *script) {
		s.network.ConnectEnded(network.Attempt{Broker: kgo.BrokerMetadata{NodeID: id}, Err: errors.New("refused")}, s.now)
	}
}

func metadataSent() event {
	return func(s *script) { s.network.Sent(&wire.Request{Key: kmsg.Metadata}) }
}

func throttle(seconds int) event {
	return func(s *script) { s.network.Throttled(broker, time.Duration(seconds)*time.Second, s.now) }
}

func hooksOnly() event { return func(s *script) { s.network.Gaps.LoseAll(causes.HooksOnly, s.now) } }

// transactionStep is a request as KIP-890's first part has it. An EndTxn is a commit.
func transactionStep(key kmsg.Key, code int16) event {
	request := key.Request()
	if end, ok := request.(*kmsg.EndTxnRequest); ok {
		end.Commit = true
	}
	return answered(request, nil, code)
}

func answered(request kmsg.Request, response kmsg.Response, code int16) event {
	return func(s *script) {
		r := &wire.Request{Key: kmsg.Key(request.Key()), Version: request.GetVersion(), Message: request, Broker: 2, At: s.now}
		s.Answered(r, &wire.Answer{At: s.now, Message: response}, code)
	}
}
