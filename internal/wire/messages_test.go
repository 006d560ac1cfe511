package wire

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Each function here returns a message with every field in use, and the summary
// that the walker should make of it. Neighbouring fields differ, so that a walk
// that is out of step cannot give the right values.

const recordContent = "card 4111-1111-1111-1111"

// tags has a field whose key and size both need two bytes.
func tags() (t kmsg.Tags) {
	t.Set(90, []byte{0xff})
	t.Set(300, bytes.Repeat([]byte{0x81}, 130))
	return t
}

func shortTags() (t kmsg.Tags) {
	t.Set(91, []byte{0xfe, 0x80})
	return t
}

// since returns value from the first version that has it, and absent before.
func since[T any](version, first int16, value, absent T) T {
	if version >= first {
		return value
	}
	return absent
}

func topicID(name string) (id [16]byte) {
	copy(id[:], name+"-0123456789abcdef")
	return id
}

// topicAt is a Produce or Fetch topic, which has an ID in place of its name from v13.
func topicAt(version int16, name string, partitions ...Partition) Topic {
	return since(version, 13, Topic{ID: topicID(name), Partitions: partitions}, Topic{Name: []byte(name), Partitions: partitions})
}

// recordBatch has n records from offset on, the first at 1000 ms + offset and the
// rest 1 ms apart.
func recordBatch(offset int64, n int32, attributes int16, producerID int64) []byte {
	b := kmsg.RecordBatch{
		FirstOffset: offset, PartitionLeaderEpoch: 7, Magic: 2, CRC: -2, Attributes: attributes,
		LastOffsetDelta: n - 1, FirstTimestamp: 1000 + offset, MaxTimestamp: 1000 + offset + int64(n) - 1,
		ProducerID: producerID, ProducerEpoch: 3, FirstSequence: 11, NumRecords: n, Records: []byte(recordContent),
	}
	return sized(b.AppendTo(nil))
}

const batchSize = batchHeader + int64(len(recordContent))

func sized(batch []byte) []byte {
	binary.BigEndian.PutUint32(batch[8:], uint32(len(batch)-12))
	return batch
}

func twoBatches() ([]byte, Batches) {
	return slices.Concat(recordBatch(10, 3, 0, -1), recordBatch(13, 2, 0, -1)),
		Batches{Count: 2, Bytes: 2 * batchSize, Records: 5, Next: 15, LastEpoch: 7, LastSequence: 11,
			Stamps: Stamps{Marks: []Mark{{10, 1010}, {13, 1013}}, Last: Mark{14, 1014}}}
}

func produceRequest(v int16) (*kmsg.ProduceRequest, Summary) {
	records, batches := twoBatches()
	return &kmsg.ProduceRequest{
			Version: v, TransactionID: new("payments"), Acks: -1, TimeoutMillis: 9000, UnknownTags: shortTags(),
			Topics: []kmsg.ProduceRequestTopic{
				{Topic: "orders", TopicID: topicID("orders"), UnknownTags: shortTags(), Partitions: []kmsg.ProduceRequestTopicPartition{
					{Partition: 3, Records: records, UnknownTags: tags()},
					{Partition: 4},
				}},
				{Topic: "empty", TopicID: topicID("empty")},
				{Topic: "audit", TopicID: topicID("audit"), Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: 5, Records: records}}},
			},
		}, Summary{Topics: []Topic{
			topicAt(v, "orders", Partition{Index: 3, Batches: batches}, Partition{Index: 4}),
			topicAt(v, "empty"),
			topicAt(v, "audit", Partition{Index: 5, Batches: batches}),
		}}
}

func produceAnswer(v int16) (*kmsg.ProduceResponse, Summary) {
	partition := func(index int32, errCode int16, baseOffset, logStart int64) Partition {
		return Partition{Index: index, Err: errCode, Offset: baseOffset, LogStart: since(v, 5, logStart, -1)}
	}
	return &kmsg.ProduceResponse{
			Version: v, ThrottleMillis: 40, UnknownTags: shortTags(),
			Brokers: []kmsg.ProduceResponseBroker{{NodeID: 2, Host: "b2", Port: 9092}},
			Topics: []kmsg.ProduceResponseTopic{
				{Topic: "orders", TopicID: topicID("orders"), UnknownTags: shortTags(), Partitions: []kmsg.ProduceResponseTopicPartition{
					{
						Partition: 3, ErrorCode: 87, BaseOffset: -1, LogAppendTime: 77, LogStartOffset: 5, ErrorMessage: new("invalid"),
						ErrorRecords: []kmsg.ProduceResponseTopicPartitionErrorRecord{
							{RelativeOffset: 1, ErrorMessage: new("no key"), UnknownTags: shortTags()}, {RelativeOffset: 2},
						},
						CurrentLeader: kmsg.ProduceResponseTopicPartitionCurrentLeader{LeaderID: 2, LeaderEpoch: 8}, UnknownTags: tags(),
					},
					{Partition: 4, BaseOffset: 100},
				}},
				{Topic: "audit", TopicID: topicID("audit"), Partitions: []kmsg.ProduceResponseTopicPartition{{Partition: 5, ErrorCode: 19}}},
			},
		}, Summary{Topics: []Topic{
			topicAt(v, "orders", partition(3, 87, -1, 5), partition(4, 0, 100, 0)),
			topicAt(v, "audit", partition(5, 19, 0, 0)),
		}}
}

func fetchRequest(v int16) (*kmsg.FetchRequest, Summary) {
	want := Summary{ReadCommitted: v >= 4, FullFetch: v < 7, Topics: []Topic{
		topicAt(v, "orders", Partition{Index: 3, Offset: 1 << 40}, Partition{Index: 4, Offset: 12}),
		topicAt(v, "audit", Partition{Index: 5, Offset: 13}),
	}}
	if v >= 7 {
		want.Topics = append(want.Topics, topicAt(v, "old", Partition{Index: 6}, Partition{Index: 7}), topicAt(v, "older", Partition{Index: 8}))
		want.Topics[2].Forgotten = true
		want.Topics[3].Forgotten = true
	}
	return &kmsg.FetchRequest{
		Version: v, ClusterID: new("cluster"), ReplicaID: -1, MaxWaitMillis: 5000, MinBytes: 2, MaxBytes: 1 << 20,
		IsolationLevel: 1, SessionID: -9, SessionEpoch: 4, Rack: "rack-a", UnknownTags: shortTags(),
		Topics: []kmsg.FetchRequestTopic{
			{Topic: "orders", TopicID: topicID("orders"), UnknownTags: shortTags(), Partitions: []kmsg.FetchRequestTopicPartition{
				{
					Partition: 3, CurrentLeaderEpoch: 21, FetchOffset: 1 << 40, LastFetchedEpoch: 22, LogStartOffset: 23,
					PartitionMaxBytes: 24, ReplicaDirectoryID: topicID("dir"), HighWatermark: 25, UnknownTags: tags(),
				},
				{Partition: 4, FetchOffset: 12},
			}},
			{Topic: "audit", TopicID: topicID("audit"), Partitions: []kmsg.FetchRequestTopicPartition{{Partition: 5, FetchOffset: 13}}},
		},
		ForgottenTopics: []kmsg.FetchRequestForgottenTopic{
			{Topic: "old", TopicID: topicID("old"), Partitions: []int32{6, 7}, UnknownTags: shortTags()},
			{Topic: "older", TopicID: topicID("older"), Partitions: []int32{8}},
		},
	}, want
}

func fetchAnswer(v int16) (*kmsg.FetchResponse, Summary) {
	records, batches := twoBatches()
	aborted := slices.Concat(recordBatch(20, 4, attrTransactional, 42), recordBatch(24, 1, attrTransactional|attrControl, 42))
	// Before v4 an answer cannot say which transactions were aborted.
	abortedBatches := since(v, 4, Batches{}, Batches{Records: 4, Stamps: Stamps{Marks: []Mark{{20, 1020}}, Last: Mark{23, 1023}}})
	abortedBatches.Markers = 1
	abortedBatches.Count = 2
	abortedBatches.LastEpoch = 7
	abortedBatches.LastSequence = 11
	abortedBatches.Transactional = true
	abortedBatches.Bytes = 2 * batchSize
	abortedBatches.Next = 25

	partition := func(index, replica int32, errCode int16, b Batches) Partition {
		return Partition{
			Index: index, Err: errCode, HighWatermark: 90, Batches: b, ReadReplica: since(v, 11, replica, NoBroker),
			LastStable: since[int64](v, 4, 80, -1), LogStart: since[int64](v, 5, 9, -1),
		}
	}
	return &kmsg.FetchResponse{
			Version: v, ThrottleMillis: 40, ErrorCode: 70, SessionID: 33, UnknownTags: shortTags(),
			Topics: []kmsg.FetchResponseTopic{
				{Topic: "orders", TopicID: topicID("orders"), UnknownTags: shortTags(), Partitions: []kmsg.FetchResponseTopicPartition{
					{
						Partition: 3, HighWatermark: 90, LastStableOffset: 80, LogStartOffset: 9, PreferredReadReplica: 2,
						RecordBatches: slices.Concat(records, recordBatch(15, 1, 0, -1)[:batchHeader+5]), UnknownTags: tags(),
					},
					{
						Partition: 4, HighWatermark: 90, LastStableOffset: 80, LogStartOffset: 9, PreferredReadReplica: 1, RecordBatches: aborted,
						AbortedTransactions: []kmsg.FetchResponseTopicPartitionAbortedTransaction{
							{ProducerID: 41, FirstOffset: 2, UnknownTags: shortTags()}, {ProducerID: 42, FirstOffset: 20},
						},
					},
				}},
				{Topic: "audit", TopicID: topicID("audit"), Partitions: []kmsg.FetchResponseTopicPartition{
					{Partition: 5, ErrorCode: 6, HighWatermark: 90, LastStableOffset: 80, LogStartOffset: 9},
				}},
			},
		}, Summary{Throttled: v >= 1, Err: since[int16](v, 7, 70, 0), Topics: []Topic{
			topicAt(v, "orders", partition(3, 2, 0, batches), partition(4, 1, 0, abortedBatches)),
			topicAt(v, "audit", partition(5, 0, 6, Batches{})),
		}}
}

func shareFetchRequest(v int16, acknowledges bool) (*kmsg.ShareFetchRequest, Summary) {
	last := kmsg.ShareFetchRequestTopicPartition{Partition: 5, PartitionMaxBytes: 24}
	want := Summary{Acknowledges: acknowledges, Topics: []Topic{{ID: topicID("orders")}, {ID: topicID("audit")}}}
	if acknowledges {
		want.Topics[0].Partitions = []Partition{{Index: 5}}
		want.Topics[1].Partitions = []Partition{{Index: 5}}
		last.AcknowledgementBatches = []kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch{
			{FirstOffset: 10, LastOffset: 12, AcknowledgeTypes: []int8{1}, UnknownTags: shortTags()},
			{FirstOffset: 14, LastOffset: 16, AcknowledgeTypes: []int8{1, 2, 3}},
		}
	}
	return &kmsg.ShareFetchRequest{
		Version: v, GroupID: new("billing"), MemberID: new("member"), ShareSessionEpoch: 4, MaxWaitMillis: 5000, MinBytes: 2,
		MaxBytes: 1 << 20, MaxRecords: 500, BatchSize: 50, ShareAcquireMode: 1, IsRenewAck: true, UnknownTags: shortTags(),
		Topics: []kmsg.ShareFetchRequestTopic{
			{TopicID: topicID("orders"), UnknownTags: shortTags(), Partitions: []kmsg.ShareFetchRequestTopicPartition{
				{Partition: 3, PartitionMaxBytes: 24, UnknownTags: tags()}, last, {Partition: 4},
			}},
			{TopicID: topicID("audit"), Partitions: []kmsg.ShareFetchRequestTopicPartition{last}},
		},
	}, want
}

func shareFetchAnswer(v int16) (*kmsg.ShareFetchResponse, Summary) {
	records, batches := twoBatches()
	return &kmsg.ShareFetchResponse{
			Version: v, ThrottleMillis: 40, ErrorCode: 122, ErrorMessage: new("no session"), AcquisitionLockTimeoutMillis: 30000,
			NodeEndpoints: []kmsg.ShareFetchResponseNodeEndpoint{{NodeID: 2, Host: "b2"}}, UnknownTags: shortTags(),
			Topics: []kmsg.ShareFetchResponseTopic{
				{TopicID: topicID("orders"), UnknownTags: shortTags(), Partitions: []kmsg.ShareFetchResponseTopicPartition{
					{
						Partition: 3, AcknowledgeErrorCode: 121, AcknowledgeErrorMessage: new("late"), Records: records, UnknownTags: tags(),
						CurrentLeader: kmsg.ShareFetchResponseTopicPartitionCurrentLeader{LeaderID: 2, LeaderEpoch: 8, UnknownTags: shortTags()},
						AcquiredRecords: []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord{
							{FirstOffset: 10, LastOffset: 12, DeliveryCount: 1, UnknownTags: shortTags()}, {FirstOffset: 14, LastOffset: 14, DeliveryCount: 2},
						},
					},
					{Partition: 4, ErrorCode: 6, ErrorMessage: new("moved")},
				}},
				{TopicID: topicID("audit"), Partitions: []kmsg.ShareFetchResponseTopicPartition{{Partition: 5}}},
			},
		}, Summary{Throttled: true, Err: 122, Topics: []Topic{
			{ID: topicID("orders"), Partitions: []Partition{{Index: 3, AcknowledgeErr: 121, Acquired: 4, Batches: batches}, {Index: 4, Err: 6}}},
			{ID: topicID("audit"), Partitions: []Partition{{Index: 5}}},
		}}
}

func metadataAnswer(v int16) (*kmsg.MetadataResponse, Summary) {
	id := func(name string) [16]byte { return since(v, 10, topicID(name), [16]byte{}) }
	return &kmsg.MetadataResponse{
			Version: v, ThrottleMillis: 40, ClusterID: new("cluster"), ControllerID: 1, AuthorizedOperations: 55, ErrorCode: 129,
			Brokers: []kmsg.MetadataResponseBroker{
				{NodeID: 1, Host: "b1", Port: 9092, Rack: new("rack-a"), UnknownTags: shortTags()}, {NodeID: 2, Host: "b2", Port: 9093},
			},
			Topics: []kmsg.MetadataResponseTopic{
				{
					Topic: new("orders"), TopicID: topicID("orders"), IsInternal: true, AuthorizedOperations: 56, UnknownTags: shortTags(),
					Partitions: []kmsg.MetadataResponseTopicPartition{
						{Partition: 3, Leader: 2, LeaderEpoch: 8, Replicas: []int32{2, 1, 0}, ISR: []int32{2, 1}, OfflineReplicas: []int32{0}, UnknownTags: tags()},
						{Partition: 4, ErrorCode: 5, Leader: -1},
					},
				},
				{Topic: new("gone"), TopicID: topicID("gone"), ErrorCode: 3},
			},
			UnknownTags: shortTags(),
		}, Summary{
			Brokers: 2, Err: since[int16](v, 13, 129, 0), Topics: []Topic{
				{Name: []byte("orders"), ID: id("orders"), Partitions: []Partition{{Index: 3, Leader: 2}, {Index: 4, Err: 5, Leader: -1}}},
				{Name: []byte("gone"), ID: id("gone"), Err: 3},
			}}
}
