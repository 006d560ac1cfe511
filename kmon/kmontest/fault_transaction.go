package kmontest

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	upstreamIDPrefix = "kmontest-upstream-"
	maxTimeoutConfig = "transaction.max.timeout.ms"
	// transactionalBatch is the bit in a batch's attributes that makes it part of a transaction.
	transactionalBatch = 0x10
)

// OpenTransaction makes an upstream producer write one record at a partition's end, in a
// transaction that it leaves open. The last stable offset stays at that record, so a
// read_committed consumer gets nothing that is written after it. The transaction's
// timeout is 24 days, the longest that the protocol allows. It needs Kafka 2.3's requests.
//
// Hits is 1, for the record. Undo aborts the transaction, whose marker takes one more
// offset. Faults of connections, partitions and transactional requests spare this producer.
func (c *Cluster) OpenTransaction(topic string, partition int32) *Fault {
	c.reporter.Helper()
	c.must("OpenTransaction", c.checkPartition(topic, partition))
	txn := &upstreamTransaction{topic: topic, partition: partition}
	c.must("OpenTransaction", c.open(txn))
	return c.newFault(func() int { return 1 }, func() error {
		return c.withOwnConn(c.kfake.CoordinatorFor(txn.id), txn.abort)
	})
}

func (c *Cluster) open(txn *upstreamTransaction) error {
	c.upstreamMu.Lock()
	defer c.upstreamMu.Unlock()
	c.upstreams++
	txn.id = upstreamIDPrefix + strconv.Itoa(c.upstreams)
	if err := c.withOwnConn(c.kfake.CoordinatorFor(txn.id), txn.begin); err != nil {
		return err
	}
	return c.withOwnConn(c.kfake.LeaderFor(txn.topic, txn.partition), txn.write)
}

// fromUpstream reports whether req belongs to a transaction of OpenTransaction.
func fromUpstream(req kmsg.Request) bool {
	var id *string
	switch req := req.(type) {
	case *kmsg.InitProducerIDRequest:
		id = req.TransactionalID
	case *kmsg.AddPartitionsToTxnRequest:
		id = &req.TransactionalID
	case *kmsg.ProduceRequest:
		id = req.TransactionID
	case *kmsg.EndTxnRequest:
		id = &req.TransactionalID
	}
	return id != nil && strings.HasPrefix(*id, upstreamIDPrefix)
}

// An upstreamTransaction is made of bare requests, since a franz-go client would
// need the metadata and connections that other faults take away.
type upstreamTransaction struct {
	id        string
	topic     string
	partition int32
	producer  kmsg.InitProducerIDResponse // set by begin
}

func (u *upstreamTransaction) begin(coordinator *ownConn) error {
	if err := u.initProducer(coordinator); err != nil {
		return err
	}
	var added kmsg.AddPartitionsToTxnResponse
	err := coordinator.exchange(&kmsg.AddPartitionsToTxnRequest{
		TransactionalID: u.id,
		ProducerID:      u.producer.ProducerID,
		ProducerEpoch:   u.producer.ProducerEpoch,
		Topics:          []kmsg.AddPartitionsToTxnRequestTopic{{Topic: u.topic, Partitions: []int32{u.partition}}},
	}, &added)
	for _, topic := range added.Topics {
		for _, partition := range topic.Partitions {
			err = errors.Join(err, kerr.ErrorForCode(partition.ErrorCode))
		}
	}
	return err
}

// initProducer lifts the brokers' limit on transaction timeouts only while it asks for
// one, so that the test's own producers are held to the limit as on Kafka.
func (u *upstreamTransaction) initProducer(coordinator *ownConn) error {
	limit, err := maxTransactionTimeout(coordinator)
	if err != nil {
		return err
	}
	if err := setMaxTransactionTimeout(coordinator, new(strconv.Itoa(math.MaxInt32))); err != nil {
		return err
	}
	err = coordinator.exchange(&kmsg.InitProducerIDRequest{
		TransactionalID:          &u.id,
		TransactionTimeoutMillis: math.MaxInt32,
		ProducerID:               -1,
		ProducerEpoch:            -1,
	}, &u.producer)
	return errors.Join(err, kerr.ErrorForCode(u.producer.ErrorCode), setMaxTransactionTimeout(coordinator, limit))
}

func (u *upstreamTransaction) write(leader *ownConn) error {
	var written kmsg.ProduceResponse
	err := leader.exchange(&kmsg.ProduceRequest{
		Version:       3,
		TransactionID: &u.id,
		Acks:          -1,
		Topics: []kmsg.ProduceRequestTopic{{
			Topic:      u.topic,
			Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: u.partition, Records: u.batch()}},
		}},
	}, &written)
	for _, topic := range written.Topics {
		for _, partition := range topic.Partitions {
			err = errors.Join(err, kerr.ErrorForCode(partition.ErrorCode))
		}
	}
	return err
}

func (u *upstreamTransaction) batch() []byte {
	record := kmsg.Record{Key: []byte(u.id), Value: []byte("uncommitted")}
	record.Length = int32(len(record.AppendTo(nil)) - 1) // a length of zero takes one byte
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1,
		Magic:                2,
		Attributes:           transactionalBatch,
		FirstTimestamp:       now,
		MaxTimestamp:         now,
		ProducerID:           u.producer.ProducerID,
		ProducerEpoch:        u.producer.ProducerEpoch,
		NumRecords:           1,
		Records:              record.AppendTo(nil),
	}
	batch.Length = int32(len(batch.AppendTo(nil)) - batchPrefixLen)
	batch.CRC = int32(batchCRC(batch.AppendTo(nil)))
	return batch.AppendTo(nil)
}

func (u *upstreamTransaction) abort(coordinator *ownConn) error {
	var ended kmsg.EndTxnResponse
	err := coordinator.exchange(&kmsg.EndTxnRequest{
		TransactionalID: u.id,
		ProducerID:      u.producer.ProducerID,
		ProducerEpoch:   u.producer.ProducerEpoch,
	}, &ended)
	return errors.Join(err, kerr.ErrorForCode(ended.ErrorCode))
}

// maxTransactionTimeout returns the brokers' setting, or nil if they have the default.
func maxTransactionTimeout(conn *ownConn) (*string, error) {
	var described kmsg.DescribeConfigsResponse
	err := conn.exchange(&kmsg.DescribeConfigsRequest{
		Version: 1,
		Resources: []kmsg.DescribeConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeBroker,
			ConfigNames:  []string{maxTimeoutConfig},
		}},
	}, &described)
	var value *string
	for _, resource := range described.Resources {
		err = errors.Join(err, kerr.ErrorForCode(resource.ErrorCode))
		for _, config := range resource.Configs {
			if config.Source != kmsg.ConfigSourceDefaultConfig {
				value = config.Value
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", maxTimeoutConfig, err)
	}
	return value, nil
}

// setMaxTransactionTimeout changes the brokers' setting. A nil value restores the default.
func setMaxTransactionTimeout(conn *ownConn, value *string) error {
	change := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: maxTimeoutConfig, Value: value}
	if value == nil {
		change.Op = kmsg.IncrementalAlterConfigOpDelete
	}
	var altered kmsg.IncrementalAlterConfigsResponse
	err := conn.exchange(&kmsg.IncrementalAlterConfigsRequest{
		Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeBroker,
			Configs:      []kmsg.IncrementalAlterConfigsRequestResourceConfig{change},
		}},
	}, &altered)
	for _, resource := range altered.Resources {
		err = errors.Join(err, kerr.ErrorForCode(resource.ErrorCode))
	}
	if err != nil {
		return fmt.Errorf("setting %s: %w", maxTimeoutConfig, err)
	}
	return nil
}
