package lag

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/metric/noop"

	"example.com/kmon/internal/bridge/position"
	"example.com/kmon/internal/metrics"
)

// An application gives how far it has polled and finished a partition, so many seconds after its start.
type application func(partition int32, at int64) (polled, finished int64)

// firstStatuses returns when partition 0 first had each status after a time, in seconds.
func firstStatuses(t *testing.T, commits position.Commits, partitions int32, run application, from int64) map[Status]int64 {
	meter, err := metrics.NewMeter(noop.NewMeterProvider(), metrics.Follower, func(*metrics.Collection) {})
	require.NoError(t, err)
	t.Cleanup(meter.Stop)
	c := newTestConsumer()
	first := map[Status]int64{}
	for at := int64(0); at <= 3*3600; at += 2 {
		now := second(int(at))
		var readings []position.Reading
		for index := range partitions {
			polled, finished := run(index, at)
			r := position.Reading{Topic: "orders", Index: index, Position: polled, Floor: finished, Finished: finished, End: polled, At: now, Fetching: true}
			if finished == 0 {
				r.Finished = position.Unknown
			}
			readings = append(readings, r)
		}
		c.update(readings, commits, meter, now)
		status := c.judge(c.partitions[0], now).status
		if _, seen := first[status]; !seen && status != OK && at >= from {
			first[status] = at
		}
	}
	return first
}

// everyPeriod polls a record a second, and finishes all of them at the end of each period, up to a last time.
func everyPeriod(period, phase, last int64) application {
	return func(_ int32, at int64) (polled, finished int64) {
		return at, max((min(at, last)+phase)/period*period-phase, 0)
	}
}

// oneHangs has partition 0 follow the first application, and the others the second.
func oneHangs(first, others application) application {
	return func(partition int32, at int64) (polled, finished int64) {
		if partition == 0 {
			return first(partition, at)
		}
		return others(partition, at)
	}
}

func TestWhenUnfinishedRecordsAreAStall(t *testing.T) {
	const never = 1 << 40
	const marks, manual = position.MarkedCommits, position.ManualCommits
	type statuses = map[Status]int64
	// One poll returns 600 records of each of two partitions, and those of partition 0 come last.
	inTurn := func(partition int32, at int64) (polled, finished int64) {
		return 600, min(max(at-600*int64(1-partition), 0), 600)
	}
	// Traffic falls to a twentieth after 10 min, and each 60 records are committed together.
	byCount := func(_ int32, at int64) (polled, finished int64) {
		polled = min(at, 600) + max(at-600, 0)/20
		return polled, polled / 60 * 60
	}
	// A backlog fills three files of 1,000 records at once, and after that a file is closed every 15 min.
	bySizeOrTime := func(_ int32, at int64) (polled, finished int64) {
		if at < 900 {
			return min(at*500, 3000) + at, min(at*500, 3000)
		}
		return 3000 + at, 3000 + at/900*900
	}
	// A file is closed every 15 min. Until the fourth, records come only in the last 2 min of each.
	idleAtFirst := func(_ int32, at int64) (polled, finished int64) {
		written := func(at int64) int64 { return min(at/900, 3)*120 + max(min(at, 2700)%900-780, 0) + max(at-2700, 0) }
		return written(at), written(at / 900 * 900)
	}
	for name, c := range map[string]struct {
		commits    position.Commits
		partitions int32
		run        application
		want       statuses
	}{
		"marks keep up":                      {marks, 2, everyPeriod(1, 0, never), statuses{}},
		"they stop":                          {marks, 1, everyPeriod(1, 0, 60), statuses{Stalled: 362}},
		"they stop everywhere":               {marks, 6, everyPeriod(1, 0, 60), statuses{Stalled: 362}},
		"they never start beside others":     {marks, 2, oneHangs(everyPeriod(never, 0, 0), everyPeriod(1, 0, never)), statuses{Stalled: 302}},
		"they never start at all":            {marks, 1, everyPeriod(never, 0, 0), statuses{Unknown: 302}},
		"records wait their turn":            {marks, 2, inTurn, statuses{Unknown: 300}},
		"a commit each minute stops":         {manual, 6, everyPeriod(60, 0, 600), statuses{Stalled: 902}},
		"offsets are kept elsewhere":         {manual, 6, everyPeriod(never, 0, 0), statuses{Unknown: 302}},
		"a file every 15 min":                {manual, 6, everyPeriod(900, 0, never), statuses{Unknown: 302}},
		"the first is cut short":             {manual, 1, everyPeriod(900, 880, never), statuses{Unknown: 322}},
		"it is even shorter":                 {marks, 6, everyPeriod(900, 898, never), statuses{Unknown: 304}},
		"the first files were nearly empty":  {manual, 1, idleAtFirst, statuses{Unknown: 3002}},
		"files go by size and then time":     {manual, 1, bySizeOrTime, statuses{Unknown: 306}},
		"the same, with marks":               {marks, 3, bySizeOrTime, statuses{Unknown: 306}},
		"a file every 3 h":                   {marks, 6, everyPeriod(10_000, 0, never), statuses{Unknown: 302}},
		"such files stop":                    {manual, 6, everyPeriod(900, 0, 2700), statuses{Unknown: 302, Stalled: 4502}},
		"files of one size fill more slowly": {manual, 6, byCount, statuses{Unknown: 920}},
		"each partition has its own files":   {manual, 2, oneHangs(everyPeriod(900, 0, never), everyPeriod(120, 0, never)), statuses{Unknown: 302}},
		"autocommits stop":                   {position.AutoCommits, 6, everyPeriod(5, 0, 60), statuses{Stalled: 368}},
		"a direct consumer has no commits":   {position.NoCommits, 1, everyPeriod(never, 0, 0), statuses{}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, c.want, firstStatuses(t, c.commits, c.partitions, c.run, 0))
		})
	}
}

func TestAHangThatHasEndedIsNoRhythm(t *testing.T) {
	hangsTwice := func(_ int32, at int64) (polled, finished int64) {
		if at < 1860 {
			return at, min(at, 60)
		}
		return at, min(at, 1870)
	}
	statuses := firstStatuses(t, position.MarkedCommits, 2, oneHangs(hangsTwice, everyPeriod(1, 0, 1<<40)), 1860)
	assert.EqualValues(t, 2172, statuses[Stalled])
}
