package kmon_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/internal/jobs"
	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/collected"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon"
)

// An offline has the SDK attached, and a client that never connects.
type offline struct {
	*kmon.JobTracker
	monitor *kmon.Monitor
	client  *kgo.Client
	reader  *sdkmetric.ManualReader
}

func newOffline(tb testing.TB, opts ...kmon.Option) offline {
	tb.Helper()
	o := offline{reader: sdkmetric.NewManualReader()}
	var err error
	o.monitor, err = kmon.New(append(opts, kmon.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(o.reader))))...)
	require.NoError(tb, err)
	tb.Cleanup(o.monitor.Close)
	o.client, err = o.monitor.NewClient(kgo.ClientID("worker"), kgo.DisableClientMetrics())
	require.NoError(tb, err)
	tb.Cleanup(o.client.Close)
	o.JobTracker, err = o.monitor.Track(o.client)
	require.NoError(tb, err)
	return o
}

func (o offline) add(offset int64) kmon.Job {
	return o.Add(&kgo.Record{Topic: "orders", Partition: 3, Offset: offset, Key: []byte("secret"), Value: []byte("secret")})
}

func (o offline) finished() int64 { return o.Finished()["orders"][3].Offset }

func succeed() error { return nil }

func TestTrackNeedsAnOpenClientOfTheMonitor(t *testing.T) {
	o := newOffline(t)
	_, err := o.monitor.Track(nil)
	require.EqualError(t, err, "kmon: Track: the client is nil")
	_, err = o.monitor.Track(newOffline(t).client)
	require.ErrorContains(t, err, "not built by this Monitor")

	again, err := o.monitor.Track(o.client)
	require.NoError(t, err)
	o.add(7).Drop()
	assert.Equal(t, o.Finished(), again.Finished())

	o.client.Close()
	_, err = o.monitor.Track(o.client)
	require.ErrorContains(t, err, "the client is closed")
	o.monitor.Close()
	_, err = o.monitor.Track(o.client)
	require.ErrorIs(t, err, kmon.ErrClosed)

	require.NoError(t, o.add(8).Do(succeed))
	assert.EqualValues(t, 9, o.finished(), "a tracker outlasts its Monitor")
}

func TestOnlySuccessOrDropFinishesAJob(t *testing.T) {
	o := newOffline(t)
	first, second, third := o.add(0), o.add(1), o.add(2)
	failure := errors.New("failed")
	assert.Same(t, failure, first.Do(func() error { return failure }))
	second.Drop()
	assert.Zero(t, o.finished())

	require.NoError(t, first.Do(succeed))
	o.add(3) // this may reuse what the first job had
	first.Drop()
	require.NoError(t, second.Do(succeed))
	assert.EqualValues(t, 2, o.finished())
	third.Drop()
	assert.EqualValues(t, 3, o.finished())
}

func TestTheZeroJobOnlyCallsItsWork(t *testing.T) {
	o := newOffline(t)
	job := o.Add(nil)
	assert.Same(t, assert.AnError, job.Do(func() error { return assert.AnError }))
	job.Drop()
	assert.Empty(t, o.Finished())
}

func TestDoBatchFinishesAllOrNone(t *testing.T) {
	o := newOffline(t)
	batch := []kmon.Job{o.add(0), o.add(1), o.Add(&kgo.Record{Topic: "refunds"})}
	require.Error(t, o.DoBatch(batch[:2], func() error { return assert.AnError }))
	assert.Zero(t, o.finished())

	err := o.DoBatch(append(batch, newOffline(t).add(0)), func() error { panic("it must not be called") })
	require.EqualError(t, err, "kmon: DoBatch: job 3 is not from this tracker's Add")
	require.ErrorIs(t, o.DoBatch(nil, func() error { return assert.AnError }), assert.AnError)

	require.NoError(t, o.DoBatch(batch, succeed))
	assert.Equal(t, map[string]map[int32]kgo.EpochOffset{"orders": {3: {Offset: 2}}, "refunds": {0: {Offset: 1}}}, o.Finished())
	all := collected.From(t, o.reader)
	assert.Equal(t, 2.0, all[metrics.ProcessDuration.Name].Sum())
	assert.Equal(t, 1.0, all[metrics.ProcessDuration.Name].With(metrics.KeyTopic.String("orders")).Sum(), "the second batch had two topics")
	assert.Equal(t, 3.0, all[metrics.JobWait.Name].Sum())
}

func TestDoBatchFinishesTheJobsThatItWasGiven(t *testing.T) {
	o := newOffline(t)
	batch := []kmon.Job{o.add(0), o.add(1), o.add(2)}
	require.NoError(t, o.DoBatch(batch, func() error {
		batch[0] = o.add(3)
		batch[1] = kmon.Job{}
		return nil
	}))
	assert.EqualValues(t, 3, o.finished())
}

type numberedError[T any] struct{}

func (numberedError[T]) Error() string { return "secret" }

func TestErrorsAreNamedByAFewTypesAndNeverByText(t *testing.T) {
	o := newOffline(t)
	job := o.add(0)
	var typedNil *fs.PathError
	for _, err := range []error{
		errors.New("secret"), fmt.Errorf("secret: %w", fmt.Errorf("%w", &fs.PathError{Err: fs.ErrClosed})), typedNil,
		numberedError[[1]int]{}, numberedError[[2]int]{}, numberedError[[3]int]{}, numberedError[[4]int]{}, numberedError[[5]int]{},
		numberedError[[6]int]{}, numberedError[[7]int]{}, numberedError[[8]int]{}, numberedError[[9]int]{}, numberedError[[10]int]{},
	} {
		_ = job.Do(func() error { return err })
	}
	all := collected.From(t, o.reader)
	points := all[metrics.ProcessDuration.Name]
	assert.Len(t, points, 11)
	assert.Positive(t, all[metrics.SeriesFolded.Name].With(metrics.KeyMetric.String(metrics.ProcessDuration.Name)).Sum())
	for errorType, want := range map[string]float64{"*errors.errorString": 1, "*fs.PathError": 2, "_OTHER": 2} {
		assert.Equal(t, want, points.With(metrics.KeyError.String(errorType)).Sum(), errorType)
	}
}

func explode() error { panic(assert.AnError) }

func TestAPanicIsLoggedAndGoesOnUnchanged(t *testing.T) {
	var log bytes.Buffer
	o := newOffline(t, kmon.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
	job := o.add(41)
	func() {
		defer func() {
			assert.Same(t, assert.AnError, recover())
			assert.Contains(t, string(debug.Stack()), "kmon_test.explode")
		}()
		_ = job.Do(explode)
	}()
	assert.Regexp(t, `level=ERROR msg="kmon: panic while working on a record" client=worker topic=orders partition=3 offset=41\n$`, log.String())
	assert.EqualValues(t, 41, o.finished())
	assert.Equal(t, "panic", o.monitor.Report().Clients[0].Jobs.Waiting[0].ErrorType)

	log.Reset()
	assert.Panics(t, func() { _ = o.DoBatch([]kmon.Job{job, o.add(42)}, explode) })
	assert.Contains(t, log.String(), "offset=41 records=2\n")

	log.Reset()
	var exited sync.WaitGroup
	exited.Go(func() {
		_ = job.Do(func() error {
			runtime.Goexit()
			return nil
		})
	})
	exited.Wait()
	assert.Empty(t, log.String(), "Goexit is no panic")
	assert.EqualValues(t, 41, o.finished())
}

type panickingWriter struct{}

func (panickingWriter) Write([]byte) (int, error) { panic("the logger's own") }

func TestALoggersPanicDoesNotReplaceTheApplications(t *testing.T) {
	o := newOffline(t, kmon.WithLogger(slog.New(slog.NewTextHandler(panickingWriter{}, nil))))
	assert.PanicsWithValue(t, assert.AnError, func() { _ = o.add(0).Do(explode) })
}

func TestJobsAllocateNothing(t *testing.T) {
	o := newOffline(t)
	record := kgo.Record{Topic: "orders"}
	next := func() kmon.Job {
		record.Offset++
		return o.Add(&record)
	}
	var calls int
	for name, run := range map[string]func(){
		"Do": func() {
			_ = next().Do(func() error {
				calls++
				return nil
			})
		},
		"an error": func() {
			job := next()
			_ = job.Do(func() error { return assert.AnError })
			job.Drop()
		},
		"DoBatch": func() { _ = o.DoBatch([]kmon.Job{next(), next()}, succeed) },
	} {
		assert.Zero(t, testing.AllocsPerRun(5000, run), name)
	}
	assert.Greater(t, calls, 5000)
}

func TestMemoryFollowsTheUnfinishedRecordsUpToTheLimit(t *testing.T) {
	workload.Long(t)
	o := newOffline(t)
	const records = 4 * jobs.Limit
	const megabyte = 1 << 20
	stuck := o.add(0)
	added := make([]kmon.Job, records)
	before := workload.Heap()
	for i := range int64(records) {
		o.add(1 + i).Drop()
	}
	assert.Less(t, workload.Heap()-before, int64(megabyte), "finished records behind a stuck one")

	for i := range added {
		added[i] = o.add(1 + records + int64(i))
	}
	used := workload.Heap() - before
	t.Logf("%d unfinished records take %.1f MB", records, float64(used)/megabyte)
	assert.Less(t, used, int64(120*jobs.Limit+16*(records-jobs.Limit)), "a job past the limit has a flag of its own")
	facts := o.monitor.Report().Clients[0].Jobs
	assert.EqualValues(t, records+1, facts.Unfinished)
	assert.NotZero(t, facts.OverLimitSince)

	stuck.Drop()
	last := len(added) - 1
	for i := range added[:last] {
		added[i].Drop()
	}
	assert.LessOrEqual(t, o.finished(), int64(2*records))
	added[last].Drop()
	assert.EqualValues(t, 2*records+1, o.finished())
	clear(added)
	assert.Less(t, workload.Heap()-before, int64(megabyte))
	runtime.KeepAlive(added)
}

// BenchmarkJob gives the time for one record's Add and Do. Its last case is the SDK's share of that.
func BenchmarkJob(b *testing.B) {
	for _, goroutines := range []int{1, 16} {
		b.Run(fmt.Sprint("goroutines=", goroutines), func(b *testing.B) {
			o := newOffline(b)
			b.ReportAllocs()
			b.ResetTimer()
			var workers sync.WaitGroup
			for partition := range int32(goroutines) {
				workers.Go(func() {
					record := kgo.Record{Topic: "orders", Partition: partition}
					for range b.N / goroutines {
						_ = o.Add(&record).Do(succeed)
						record.Offset++
					}
				})
			}
			workers.Wait()
		})
	}
	b.Run("SDK alone", func(b *testing.B) {
		meter, err := metrics.NewMeter(sdkmetric.NewMeterProvider(sdkmetric.WithReader(sdkmetric.NewManualReader())), metrics.Tracker, nil)
		require.NoError(b, err)
		timer := meter.Timer(metrics.ProcessDuration, metrics.NewSeries(metrics.KeyClient.String("worker"),
			metrics.KeyTopic.String("orders"), metrics.KeySystem.String("kafka"), metrics.KeyOperation.String("process")))
		for b.Loop() {
			timer.Record(100)
		}
	})
}
