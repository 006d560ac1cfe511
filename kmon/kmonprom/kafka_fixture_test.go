//go:build synctests

package kmonprom_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/kmonprom"
	"example.com/kmon/kmon/kmontest"
	"example.com/kmon/lag"
)

// nextSample is long enough for the Watcher and the View to take one, even if a broker is silent.
const nextSample = 30 * time.Second

// A kafkaFixture is a cluster of three brokers, whose topic orders has 10, 20 and 30 records
// in its partitions. Its other fields are set by attach.
type kafkaFixture struct {
	*kmontest.Kit
	t      *testing.T
	client *kgo.Client

	prom    *kmonprom.Exporter
	watcher *lag.Watcher
	view    *cluster.View
	detach  func()
}

func withKafka(t *testing.T, test func(*testing.T, *kafkaFixture), opts ...kmontest.Option) {
	kmontest.Virtual(t, func(t *testing.T) {
		f := &kafkaFixture{Kit: kmontest.New(t, append(opts, kmontest.WithTopic("orders", 3))...), t: t}
		f.client = f.NewClient(kgo.RecordPartitioner(kgo.ManualPartitioner()))
		for partition := range int32(3) {
			f.produce(partition, 10*(int(partition)+1))
		}
		test(t, f)
	})
}

func (f *kafkaFixture) attach(opts ...kmonprom.Option) {
	var err error
	f.prom, err = kmonprom.New(opts...)
	require.NoError(f.t, err)
	f.watcher, err = lag.NewWatcher(f.ClientOptions(), lag.WithMeterProvider(f.prom.MeterProvider()))
	require.NoError(f.t, err)
	f.t.Cleanup(f.watcher.Close)
	f.view, err = cluster.New(f.ClientOptions(), cluster.WithMeterProvider(f.prom.MeterProvider()))
	require.NoError(f.t, err)
	f.t.Cleanup(f.view.Close)
	f.detach, err = f.prom.AttachKafkaExporter(f.watcher, f.view)
	require.NoError(f.t, err)
	time.Sleep(nextSample + time.Second)
}

func (f *kafkaFixture) produce(partition int32, n int) {
	records := make([]*kgo.Record, n)
	for i := range records {
		records[i] = &kgo.Record{Topic: "orders", Partition: partition}
	}
	require.NoError(f.t, f.client.ProduceSync(f.t.Context(), records...).FirstErr())
}

func (f *kafkaFixture) commit(group string, offsets ...int64) {
	commit(f.t, f.Kfake(), f.client, group, "orders", offsets...)
}

// changeMetadata has the brokers describe all topics as change leaves them, which kfake cannot do.
func (f *kafkaFixture) changeMetadata(change func(*kmsg.MetadataResponse)) {
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(f.t.Context(), f.client.SeedBrokers()[0])
	require.NoError(f.t, err)
	change(metadata)
	f.Kfake().ControlKey(kmsg.Metadata.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		f.Kfake().KeepControl()
		response := *metadata
		response.Version = req.GetVersion()
		return &response, nil, true
	})
}

// values are those of one metric, by its labels as "name=value,...".
type values = map[string]float64

func (f *kafkaFixture) values(name string) values {
	return scrape(f.t, f.prom.Handler()).kafkaSeries()[name]
}

func (f families) kafkaSeries() map[string]values {
	all := map[string]values{}
	for name, family := range f {
		if !strings.HasPrefix(name, "kafka_") {
			continue
		}
		all[name] = values{}
		for _, m := range family.GetMetric() {
			var labels []string
			for _, pair := range m.GetLabel() {
				labels = append(labels, pair.GetName()+"="+pair.GetValue())
			}
			slices.Sort(labels)
			all[name][strings.Join(labels, ",")] += m.GetGauge().GetValue()
		}
	}
	return all
}

// ofOrders gives each partition of orders its value.
func ofOrders(byPartition map[string]float64) values { return withLabels("", byPartition) }

// ofBilling is like ofOrders, for the group billing.
func ofBilling(byPartition map[string]float64) values {
	return withLabels("consumergroup=billing,", byPartition)
}

func withLabels(prefix string, byPartition map[string]float64) values {
	all := values{}
	for partition, value := range byPartition {
		all[prefix+"partition="+partition+",topic=orders"] = value
	}
	return all
}
