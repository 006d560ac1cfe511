package wire

import (
	"encoding/binary"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// allocationsOf counts the allocations of a second call to work, after the
// first has filled its buffers. It reads the memory profile because
// testing.AllocsPerRun counts the whole process, and on a busy machine the
// runtime's own goroutines allocate meanwhile.
func allocationsOf(work func()) int64 {
	rate := runtime.MemProfileRate
	defer func() { runtime.MemProfileRate = rate }()
	runtime.MemProfileRate = 1

	work()
	before := allocationsUnderMeasure()
	measure(work)
	return allocationsUnderMeasure() - before
}

// measure marks the stacks whose allocations count.
func measure(work func()) { work() }

func allocationsUnderMeasure() int64 {
	// The profile only shows what was allocated before the last collection.
	runtime.GC()
	var records []runtime.MemProfileRecord
	size, complete := runtime.MemProfile(nil, true)
	for !complete {
		records = make([]runtime.MemProfileRecord, 2*size)
		size, complete = runtime.MemProfile(records, true)
	}

	var total int64
	for _, record := range records[:size] {
		if isUnderMeasure(record.Stack()) {
			total += record.AllocObjects
		}
	}
	return total
}

func isUnderMeasure(stack []uintptr) bool {
	for _, returnAddress := range stack {
		if runtime.FuncForPC(returnAddress-1).Name() == "example.com/kmon/internal/wire.measure" {
			return true
		}
	}
	return false
}

// allocatedBytes keeps an allocation from being optimized away.
var allocatedBytes []byte

func TestOnlyTheMeasuredWorksAllocationsCount(t *testing.T) {
	allocate := func() { allocatedBytes = make([]byte, 64) }
	assert.EqualValues(t, 1, allocationsOf(allocate))

	// Waiting on a channel may itself allocate, so the two take turns on a flag.
	var asked, done atomic.Bool
	defer done.Store(true)
	go func() {
		for !done.Load() {
			if asked.Load() {
				allocate()
				asked.Store(false)
			}
			runtime.Gosched()
		}
	}()
	letAnotherAllocate := func() {
		asked.Store(true)
		for asked.Load() {
			runtime.Gosched()
		}
	}
	assert.Positive(t, testing.AllocsPerRun(1, letAnotherAllocate))
	assert.Zero(t, allocationsOf(letAnotherAllocate))
}

// A countingObserver is an Observer that does not allocate.
type countingObserver struct{ answered, records, failures int64 }

func (o *countingObserver) Sent(*Request)           {}
func (o *countingObserver) Abandoned(*Request)      { o.failures++ }
func (o *countingObserver) Missed(kmsg.Key, Reason) { o.failures++ }

func (o *countingObserver) Answered(r *Request, a *Answer) {
	o.answered++
	for _, s := range []*Summary{&r.Summary, &a.Summary} {
		if len(s.Topics) > 0 {
			o.records += s.Topics[0].Partitions[0].Batches.Records
		}
	}
}

func TestSteadyProduceAndFetchDoNotAllocate(t *testing.T) {
	const inFlight, runs = 5, 20
	requireFree := func(t *testing.T, request, answer []byte) {
		for _, readSize := range []int{7, 4096} {
			inner := new(stubConn)
			seen := new(countingObserver)
			c := Observe(inner, seen)
			buf := make([]byte, readSize)
			var id uint32
			allocs := allocationsOf(func() {
				for range runs {
					for i := range uint32(inFlight) {
						binary.BigEndian.PutUint32(request[8:], id+i)
						_, _ = c.Write(request)
					}
					for range inFlight {
						if answer != nil {
							binary.BigEndian.PutUint32(answer[4:], id)
						}
						id++
						inner.unread = answer
						for len(inner.unread) > 0 {
							_, _ = c.Read(buf)
						}
					}
				}
			})
			assert.Zero(t, allocs, "reads of %d bytes", readSize)
			assert.Equal(t, countingObserver{answered: int64(id), records: 5 * int64(id)}, *seen)
		}
	}
	eachVersion(t, kmsg.Produce, func(t *testing.T, v int16) {
		request, _ := produceRequest(v)
		answer, _ := produceAnswer(v)
		requireFree(t, requestFrame(request, 0), answerFrame(answer, 0))
		request.Acks = 0
		requireFree(t, requestFrame(request, 0), nil)
	})
	eachVersion(t, kmsg.Fetch, func(t *testing.T, v int16) {
		request, _ := fetchRequest(v)
		answer, _ := fetchAnswer(v)
		requireFree(t, requestFrame(request, 0), answerFrame(answer, 0))
	})
}
