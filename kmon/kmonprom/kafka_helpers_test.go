package kmonprom_test

import (
	"errors"
	"io"
	"testing"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Prometheus 3 sends the first by default, and the second if it scrapes native histograms.
const (
	acceptText = "application/openmetrics-text;version=1.0.0;escaping=allow-utf-8;q=0.5,application/openmetrics-text;version=0.0.1;q=0.4," +
		"text/plain;version=1.0.0;escaping=allow-utf-8;q=0.3,text/plain;version=0.0.4;q=0.2,*/*;q=0.1"
	acceptProtobuf = "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited;q=0.6," + acceptText
)

func decode(t testing.TB, body io.Reader, format expfmt.Format) families {
	all := families{}
	decoder := expfmt.NewDecoder(body, format)
	for {
		family := &dto.MetricFamily{}
		err := decoder.Decode(family)
		if errors.Is(err, io.EOF) {
			return all
		}
		require.NoError(t, err)
		require.Nil(t, all[family.GetName()], "%s comes twice", family.GetName())
		all[family.GetName()] = family
	}
}

// commit sets the offsets of partitions 0, 1 and so on, for a group with no members.
func commit(t testing.TB, fake *kfake.Cluster, cl *kgo.Client, group, topic string, offsets ...int64) {
	committed := kmsg.OffsetCommitRequestTopic{Topic: topic, TopicID: fake.TopicInfo(topic).TopicID}
	for i, offset := range offsets {
		committed.Partitions = append(committed.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: int32(i), Offset: offset, LeaderEpoch: -1})
	}
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group = group
	req.Topics = []kmsg.OffsetCommitRequestTopic{committed}
	resp, err := req.RequestWith(t.Context(), cl)
	require.NoError(t, err)
	require.Zero(t, resp.Topics[0].Partitions[0].ErrorCode)
}
