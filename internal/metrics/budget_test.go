package metrics_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/collected"
	"example.com/kmon/internal/text"
)

// A jobRunner opens and closes clients on one provider.
type jobRunner struct {
	t      *testing.T
	meter  *metrics.Meter
	reader *sdkmetric.ManualReader
}

// A job is a client with 10 series in each of two counters, and 140 Prometheus series of a histogram.
type job struct {
	name   string
	meter  *metrics.Meter
	close  func()
	counts []*metrics.Count
	timers []*metrics.Timer
}

const (
	countsOfAJob = 10 // in each counter
	timersOfAJob = 10
)

func withJobs(t *testing.T, test func(*testing.T, jobRunner)) {
	synctest.Test(t, func(t *testing.T) {
		provider, reader := newProvider()
		meter, err := metrics.NewMeter(provider, metrics.Tracker, nil)
		require.NoError(t, err)
		test(t, jobRunner{t, meter, reader})
	})
}

func (r jobRunner) open(name string) *job {
	j := &job{meter: r.meter}
	j.name, j.close = r.meter.Clients().Claim(name)
	client := metrics.NewSeries(metrics.KeyClient.String(j.name))
	for i := range countsOfAJob {
		topic := client.With(metrics.KeyTopic.String(fmt.Sprint(name, "-", i)))
		j.counts = append(j.counts, r.meter.Count(metrics.ProduceBytes, topic), r.meter.Count(metrics.ProduceBatches, topic))
	}
	for i := range timersOfAJob {
		j.timers = append(j.timers, r.meter.Timer(metrics.ProduceDuration, client.With(metrics.KeyBroker.String(fmt.Sprint(i)))))
	}
	return j
}

func (j *job) work() {
	j.meter.Clients().Review(j.name)
	for _, count := range j.counts {
		count.Add(1)
	}
	for _, timer := range j.timers {
		timer.Record(time.Second)
	}
}

// runWaves runs jobs of which several are open at once, with a collection in the life of each.
func (r jobRunner) runWaves(waves, atOnce int, lifetime time.Duration) {
	for wave := range waves {
		var open []*job
		for i := range atOnce {
			open = append(open, r.open(fmt.Sprint("job-", wave, "-", i)))
		}
		time.Sleep(lifetime)
		for _, j := range open {
			j.work()
		}
		r.collect()
		for _, j := range open {
			j.close()
		}
	}
}

func (r jobRunner) collect() collected.Collection { return collected.From(r.t, r.reader) }

func TestClosedClientsLeaveFewSeriesAndExactSums(t *testing.T) {
	for _, c := range []struct {
		atOnce   int
		lifetime time.Duration
	}{{600, 5 * time.Minute}, {100, 30 * time.Minute}, {10, time.Second}, {20, 24 * time.Hour}} {
		t.Run(fmt.Sprint(c.atOnce, " at once for ", c.lifetime), func(t *testing.T) {
			withJobs(t, func(t *testing.T, r jobRunner) {
				r.runWaves(600/c.atOnce, c.atOnce, c.lifetime)
				all := r.collect()
				assert.Less(t, all.PrometheusSeries(), 10_000)
				assert.EqualValues(t, 600*countsOfAJob, all[metrics.ProduceBytes.Name].Sum())
				assert.EqualValues(t, 600*timersOfAJob, all[metrics.ProduceDuration.Name].Sum())
				assert.Len(t, all[metrics.SeriesFolded.Name], 3)
			})
		})
	}
}

func TestAClientThatOutlivesTheJobsBeforeItGetsItsOwnSeries(t *testing.T) {
	for _, c := range []struct{ jobs, wait time.Duration }{{time.Second, time.Minute}, {5 * time.Minute, 10 * time.Minute}} {
		withJobs(t, func(t *testing.T, r jobRunner) {
			r.runWaves(20, 10, c.jobs)
			live := r.open("live")
			live.work()
			own := metrics.KeyClient.String("live")
			require.Empty(t, r.collect()[metrics.ProduceDuration.Name].With(own))

			time.Sleep(c.wait)
			live.work()
			all := r.collect()
			assert.EqualValues(t, timersOfAJob, all[metrics.ProduceDuration.Name].With(own).Sum())
			assert.EqualValues(t, countsOfAJob, all[metrics.ProduceBytes.Name].With(own).Sum())
			assert.EqualValues(t, 202*countsOfAJob, all[metrics.ProduceBytes.Name].Sum())
		})
	}
}

func TestAClientThatWasThereFirstGetsNewSeriesAfterTheJobs(t *testing.T) {
	withJobs(t, func(t *testing.T, r jobRunner) {
		r.open("live")
		r.runWaves(20, 10, time.Second)
		require.NotEmpty(t, r.collect()[metrics.SeriesFolded.Name])
		own := metrics.KeyClient.String("live")
		r.meter.Timer(metrics.RebalanceDuration, metrics.NewSeries(own)).Record(time.Second)
		assert.Len(t, r.collect()[metrics.RebalanceDuration.Name].With(own), 1)
	})
}

func TestAClientThatIsOftenReplacedIsNeverFolded(t *testing.T) {
	withJobs(t, func(t *testing.T, r jobRunner) {
		for range 600 {
			j := r.open("worker")
			j.work()
			j.close()
		}
		assert.Empty(t, r.collect()[metrics.SeriesFolded.Name])
	})
}

func TestManyClientsThatStayOpenAllGetTheirOwnSeries(t *testing.T) {
	withJobs(t, func(t *testing.T, r jobRunner) {
		var open []*job
		for i := range 70 {
			open = append(open, r.open(fmt.Sprint("tenant-", i)))
		}
		require.NotEmpty(t, r.collect()[metrics.SeriesFolded.Name])
		time.Sleep(time.Hour)
		for _, j := range open {
			j.work()
		}
		timed := r.collect()[metrics.ProduceDuration.Name]
		assert.Len(t, timed, 70*timersOfAJob)
		assert.Empty(t, timed.With(metrics.KeyClient.String(text.Other)))
	})
}

func TestManyClientsWithManyTopicsGiveUpTopicsAndKeepTheirNames(t *testing.T) {
	withJobs(t, func(t *testing.T, r jobRunner) {
		const clients, topics = 125, 40
		var counts []*metrics.Count
		for client := range clients {
			r.meter.Clients().Claim(fmt.Sprint(client))
			for topic := range topics {
				for _, counter := range []metrics.Counter{metrics.ProduceBytes, metrics.ProduceBatches, metrics.FetchBytes} {
					counts = append(counts, r.meter.Count(counter, series(client, topic)))
				}
			}
		}
		require.NotEmpty(t, r.collect()[metrics.ProduceBytes.Name].With(metrics.KeyClient.String(text.Other)))

		time.Sleep(10 * time.Minute)
		for _, count := range counts {
			count.Add(1)
		}
		bytes := r.collect()[metrics.ProduceBytes.Name]
		assert.Less(t, len(bytes), 2000)
		for client := range clients {
			assert.EqualValues(t, topics, bytes.With(metrics.KeyClient.String(fmt.Sprint(client))).Sum(), client)
		}
	})
}

func TestCountsNeverFallAndNoneIsLostWhileClientsClose(t *testing.T) {
	withJobs(t, func(t *testing.T, r jobRunner) {
		random := rand.New(rand.NewPCG(1, 2))
		var hooks sync.WaitGroup
		var before collected.Collection
		for i := range 300 {
			j := r.open(fmt.Sprint("job-", i))
			hooks.Go(j.work)
			if random.IntN(10) == 0 {
				time.Sleep(time.Duration(random.IntN(120)) * time.Second)
				now := r.collect()
				require.Empty(t, now.FallenSince(before))
				before = now
			}
			hooks.Go(j.work)
			j.close()
			j.work()
		}
		hooks.Wait()
		assert.EqualValues(t, 3*300*countsOfAJob, r.collect()[metrics.ProduceBytes.Name].Sum())
	})
}

// consume counts one for each of a client's topics in four counters, and returns the counts.
func (r jobRunner) consume(client, topicPrefix string, topics int) (counts []*metrics.Count) {
	for i := range topics {
		s := metrics.NewSeries(metrics.KeyClient.String(client), metrics.KeyTopic.String(fmt.Sprint(topicPrefix, i)))
		for _, counter := range []metrics.Counter{metrics.ConsumedMessages, metrics.FetchRecords, metrics.FetchBytes, metrics.FetchBatches} {
			count := r.meter.Count(counter, s)
			count.Add(1)
			counts = append(counts, count)
		}
	}
	return counts
}

func (r jobRunner) openConsumer(want string, topics int) (release func()) {
	name, release := r.meter.Clients().Claim(want)
	r.consume(name, "topic-", topics)
	return release
}

func TestAFewClosedNamesCostTheNextClientNothing(t *testing.T) {
	withJobs(t, func(t *testing.T, r jobRunner) {
		r.openConsumer("backfill", 500)()
		for i := range 100 {
			r.open(fmt.Sprint("worker-", i%8)).close()
		}
		r.openConsumer("main", 500)
		all := r.collect()
		assert.Len(t, all[metrics.FetchRecords.Name].With(metrics.KeyClient.String("main")), 500)
		assert.Empty(t, all[metrics.SeriesFolded.Name])
	})
}

func TestALargeClientKeepsItsNameInWhatItCountsAfterClosing(t *testing.T) {
	withJobs(t, func(t *testing.T, r jobRunner) {
		r.openConsumer("backfill", 500)()
		r.consume("backfill", "late-", 1)
		assert.Empty(t, r.collect()[metrics.SeriesFolded.Name])
	})
}

func TestJobsWithOneNameAndGroupsOfTheirOwnLeaveFewSeries(t *testing.T) {
	withJobs(t, func(t *testing.T, r jobRunner) {
		for i := range 600 {
			name, release := r.meter.Clients().Claim("job")
			s := metrics.NewSeries(metrics.KeyClient.String(name), metrics.KeyGroup.String(fmt.Sprint("group-", i)))
			r.meter.Timer(metrics.RebalanceDuration, s).Record(time.Second)
			release()
		}
		all := r.collect()
		assert.Less(t, all.PrometheusSeries(), 3000)
		assert.EqualValues(t, 600, all[metrics.RebalanceDuration.Name].Sum())
	})
}

func TestRoomThatATakeoverFreesCountsForEveryOpenClient(t *testing.T) {
	withJobs(t, func(t *testing.T, r jobRunner) {
		r.runWaves(1, 10, time.Second)
		closeFirst := r.openConsumer("service", 375)
		closeSecond := r.openConsumer("service", 375)
		closeFirst()
		r.meter.Clients().Claim("bystander")
		r.openConsumer("service", 375)
		closeSecond()

		r.consume("service", "new-", 100)
		r.consume("bystander", "new-", 100)
		assert.Empty(t, r.collect()[metrics.SeriesFolded.Name])
	})
}

func TestAClientThatOpensAmongManyJobsGetsAllItsSeriesLater(t *testing.T) {
	withJobs(t, func(t *testing.T, r jobRunner) {
		var jobs []*job
		for i := range 600 {
			jobs = append(jobs, r.open(fmt.Sprint("job-", i)))
		}
		live := r.open("live")
		for _, j := range jobs {
			j.close()
		}
		time.Sleep(time.Hour)
		live.work()
		all := r.collect()
		own := metrics.KeyClient.String("live")
		assert.Len(t, all[metrics.ProduceDuration.Name].With(own), timersOfAJob)
		assert.Len(t, all[metrics.ProduceBytes.Name].With(own), countsOfAJob)
	})
}

func TestAWaitingClientsTopicsPastTheLimitShareOneCount(t *testing.T) {
	withJobs(t, func(t *testing.T, r jobRunner) {
		r.runWaves(20, 10, time.Second)
		r.meter.Clients().Claim("live")
		const topics, counters = 2 * metrics.MaxSeries, 4
		distinct := map[*metrics.Count]bool{}
		for _, count := range r.consume("live", "topic-", topics) {
			distinct[count] = true
		}
		assert.Equal(t, counters*(metrics.MaxSeries+1), len(distinct)) //nolint:testifylint // Len would print the map.
		assert.EqualValues(t, topics, r.collect()[metrics.FetchRecords.Name].Sum())
	})
}

func TestTheConsumersOfALargeServiceHaveTheirOwnCountersAtOnce(t *testing.T) {
	for _, c := range []struct{ consumers, topics int }{{12, 50}, {32, 45}} {
		withJobs(t, func(t *testing.T, r jobRunner) {
			for i := range c.consumers {
				r.openConsumer(fmt.Sprint("consumer-", i), c.topics)
			}
			all := r.collect()
			assert.Len(t, all[metrics.FetchRecords.Name], c.consumers*c.topics)
			assert.Empty(t, all[metrics.SeriesFolded.Name])
		})
	}
}
