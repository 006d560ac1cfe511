package kmontest

import (
	"bytes"
	"encoding/binary"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// CorruptBatch gives the batch that holds an offset a bad CRC in every Fetch and
// ShareFetch response, so that no client can decode it. The batch may be written later,
// but not to a topic that has been recreated since. The log itself stays intact,
// so after Undo a client that fetches the batch again can read it.
//
// Hits counts the responses changed.
func (c *Cluster) CorruptBatch(topic string, partition int32, offset int64) *Fault {
	c.reporter.Helper()
	c.must("CorruptBatch", c.checkPartition(topic, partition), checkOffset(offset))
	place := batchPlace{topic: topic, topicID: c.kfake.TopicInfo(topic).TopicID, partition: partition, offset: offset}
	return c.stage(&connFault{effect: corrupting, keys: []kmsg.Key{kmsg.Fetch, kmsg.ShareFetch}, batch: place})
}

// A batchPlace names a batch by one of its offsets.
type batchPlace struct {
	topic     string
	topicID   [16]byte // newer responses have this in place of the name
	partition int32
	offset    int64
}

// findIn returns the batch's bytes in resp, or nil if it is not there.
func (p batchPlace) findIn(resp kmsg.Response) []byte {
	switch resp := resp.(type) {
	case *kmsg.FetchResponse:
		for _, topic := range resp.Topics {
			onTopic := topic.Topic == p.topic || topic.TopicID == p.topicID
			for _, partition := range topic.Partitions {
				if onTopic && partition.Partition == p.partition {
					return batchHolding(partition.RecordBatches, p.offset)
				}
			}
		}
	case *kmsg.ShareFetchResponse:
		for _, topic := range resp.Topics {
			for _, partition := range topic.Partitions {
				if topic.TopicID == p.topicID && partition.Partition == p.partition {
					return batchHolding(partition.Records, p.offset)
				}
			}
		}
	}
	return nil
}

// withBadCRC returns the response to req with a bad CRC on one batch, or false if
// it does not have that batch.
func withBadCRC(req requestHeader, response []byte, place batchPlace) ([]byte, bool) {
	resp := req.key.Response()
	resp.SetVersion(req.version)
	bodyAt := responseBodyAt(resp)
	if resp.ReadFrom(bytes.Clone(response[bodyAt:])) != nil {
		return nil, false
	}
	batch := place.findIn(resp)
	if batch == nil {
		return nil, false
	}
	// The CRC is computed, not flipped, so that a second fault on the batch cannot mend it.
	binary.BigEndian.PutUint32(batch[batchCRCAt:], ^batchCRC(batch))
	return resp.AppendTo(bytes.Clone(response[:bodyAt])), true
}
