//go:build synctests

package kmonprom_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/collected"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/kmonprom"
	"example.com/kmon/kmon/kmontest"
)

const (
	jobCount      = 600
	jobPartitions = 2
)

type clientMaker func(...kgo.Opt) (*kgo.Client, error)

func throughAMonitor(t *testing.T, provider metric.MeterProvider) clientMaker {
	monitor, err := kmon.New(kmon.WithMeterProvider(provider), kmon.WithLogger(slog.New(slog.DiscardHandler)))
	require.NoError(t, err)
	t.Cleanup(monitor.Close)
	return monitor.NewClient
}

func throughHooks(t *testing.T, provider metric.MeterProvider) clientMaker {
	tracker, err := hooks.New(hooks.WithMeterProvider(provider))
	require.NoError(t, err)
	t.Cleanup(tracker.Close)
	return tracker.NewClient
}

// A jobShape is how a process runs jobs, each of which has its ID in the name of its client and its group.
type jobShape struct {
	through   func(*testing.T, metric.MeterProvider) clientMaker
	ownTopics bool
	atOnce    int
}

// A jobProcess is a process whose jobs each write records, and read some in a group.
type jobProcess struct {
	jobShape
	t         *testing.T
	cluster   *kmontest.Cluster
	newClient clientMaker
	reader    *sdkmetric.ManualReader
}

func (shape jobShape) topic(job int) string {
	if shape.ownTopics {
		return fmt.Sprint("topic-", job)
	}
	return "orders"
}

func (shape jobShape) start(t *testing.T, provider metric.MeterProvider, reader *sdkmetric.ManualReader) *jobProcess {
	topics := map[string]bool{"live": true}
	for job := range jobCount {
		topics[shape.topic(job)] = true
	}
	opts := []kmontest.Option{kmontest.WithBrokers(jobPartitions)}
	for topic := range topics {
		opts = append(opts, kmontest.WithTopic(topic, jobPartitions))
	}
	return &jobProcess{shape, t, kmontest.New(t, opts...).Cluster, shape.through(t, provider), reader}
}

func (p *jobProcess) open(name, topic string) *kgo.Client {
	own := []kgo.Opt{kgo.ClientID(name), kgo.ConsumerGroup(name), kgo.ConsumeTopics(topic), workload.Manual()}
	cl, err := p.newClient(slices.Concat(p.cluster.ClientOptions(), own)...)
	require.NoError(p.t, err)
	return cl
}

// work leaves it to the counts of sent records to show a failure.
func (p *jobProcess) work(cl *kgo.Client, topic string) {
	for partition := range int32(jobPartitions) {
		cl.ProduceSync(p.t.Context(), workload.Record(topic, partition))
	}
	assert.Positive(p.t, cl.PollFetches(p.t.Context()).NumRecords())
}

// runJobs collects while each batch of jobs is open, and checks that no counter falls.
func (p *jobProcess) runJobs() {
	var before collected.Collection
	for first := 0; first < jobCount; first += p.atOnce {
		var open []*kgo.Client
		var running sync.WaitGroup
		for job := first; job < first+p.atOnce; job++ {
			cl := p.open(fmt.Sprint("job-", job), p.topic(job))
			open = append(open, cl)
			running.Go(func() { p.work(cl, p.topic(job)) })
		}
		running.Wait()
		now := collected.From(p.t, p.reader)
		require.Empty(p.t, now.FallenSince(before))
		before = now
		for _, cl := range open {
			cl.Close()
		}
	}
	after := collected.From(p.t, p.reader)
	assert.Empty(p.t, after.FallenSince(before))
	assert.EqualValues(p.t, jobCount*jobPartitions, after[metrics.SentMessages.Name].Sum())
	assert.EqualValues(p.t, jobCount*jobPartitions, after[metrics.ProduceDuration.Name].Sum())
	assert.Positive(p.t, after[metrics.SeriesFolded.Name].With(metrics.KeyMetric.String(metrics.ProduceDuration.Name)).Sum())
}

// checkALiveClient leaves the client open until the test ends.
func (p *jobProcess) checkALiveClient() {
	cl := p.open("live", "live")
	p.t.Cleanup(cl.Close)
	own := metrics.KeyClient.String("live")
	p.work(cl, "live")
	assert.Len(p.t, collected.From(p.t, p.reader)[metrics.SenderAlive.Name].With(own), 1)

	time.Sleep(time.Minute + 2*time.Second)
	cl.PollFetches(nil) //nolint:staticcheck // A nil context takes only what is buffered.
	p.work(cl, "live")
	all := collected.From(p.t, p.reader)
	assert.GreaterOrEqual(p.t, all[metrics.SentMessages.Name].With(own).Sum(), float64(jobPartitions))
	assert.EqualValues(p.t, jobPartitions, all[metrics.ProduceDuration.Name].With(own).Sum())
	assert.NotEmpty(p.t, all[metrics.RecordAge.Name].With(own).With(metrics.KeyTopic.String("live")))
}

func TestSixHundredClosedClientsOfAMonitorLeaveASmallScrape(t *testing.T) {
	workload.Long(t)
	kmontest.Virtual(t, func(t *testing.T) {
		reader := sdkmetric.NewManualReader()
		exporter, err := kmonprom.New(kmonprom.WithProviderOptions(sdkmetric.WithReader(reader)))
		require.NoError(t, err)
		p := jobShape{through: throughAMonitor, ownTopics: true, atOnce: 10}.start(t, exporter.MeterProvider(), reader)
		p.runJobs()

		response := httptest.NewRecorder()
		exporter.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		require.Equal(t, http.StatusOK, response.Code)
		body := response.Body.String()
		series := strings.Count(body, "\n") - strings.Count(body, "# HELP ") - strings.Count(body, "# TYPE ")
		t.Log(series, "series in", len(body), "bytes")
		assert.Less(t, series, 10_000)
		p.checkALiveClient()
	})
}

func TestSixHundredClosedClientsLeaveFewSeriesInYourOwnSDK(t *testing.T) {
	workload.Long(t)
	for name, shape := range map[string]jobShape{
		"hooks, one topic":       {through: throughHooks, atOnce: 10},
		"a Monitor, all at once": {through: throughAMonitor, ownTopics: true, atOnce: jobCount},
	} {
		t.Run(name, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				reader := sdkmetric.NewManualReader()
				p := shape.start(t, sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)), reader)
				p.runJobs()
				series := collected.From(t, reader).PrometheusSeries()
				t.Log(series, "series")
				assert.Less(t, series, 10_000)
				p.checkALiveClient()
			})
		})
	}
}
