package fetcher_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/hooks/internal/fetcher"
	"example.com/kmon/internal/wire"
)

// arriveDecoded has franz-go decode that many records from offset 0, which are not yet in the buffer.
func arriveDecoded(partition int32, records int64) event {
	return all(arrive(partition, 0, records), drain(records), func(s *script) {
		if s.BatchRead(partition) {
			s.AnswerDecoded(partition, false)
			s.Entering(partition)
		}
	})
}

func fill(records int64) event { return drain(-records) }

// buffered starts a session at offset 0, and brings that many records to the buffer.
func buffered(partition int32, records int64) event {
	return all(fetch(partition, 0), arriveDecoded(partition, records), fill(records))
}

func fetchOn(partition int32, offset int64) event {
	return request(partition, wire.Summary{Topics: ordersWith(wire.Partition{Index: partition, Offset: offset})})
}

func startPoll(limit int64) event {
	return func(s *script) { s.PollStarted(fetcher.Poll{Context: context.Background(), Limit: limit}) }
}

func poll(records int64) event { return all(startPoll(records), drain(records)) }

func TestPolledRecordsAreCounted(t *testing.T) {
	const unknownLimit = 0
	stop := func(s *script) { s.discards++ }
	discard := all(stop, func(s *script) { s.buffer.Records = 0 })
	beginClosing := func(s *script) { s.isClosing = true }
	twoAnswersTogether := all(fetch(0, 0), fetch(1, 0), startPoll(fetcher.NoLimit), arriveDecoded(0, 100), arriveDecoded(1, 40))
	look := func(s *script) { s.CountBuffer() }
	collect := func(s *script) { s.ReportPolled() }
	pauseFirst := func(s *script) { s.pausedPartitions = map[string][]int32{"orders": {0}} }
	pauseSecond := func(s *script) { s.pausedPartitions = map[string][]int32{"orders": {1}} }
	startPollBehindRebalance := func(s *script) {
		s.PollStarted(fetcher.Poll{Context: context.Background(), Limit: 30, BehindRebalance: true})
	}
	for name, c := range map[string]struct {
		events []event
		want   int64
	}{
		"buffered records do not count": {[]event{buffered(0, 100)}, 0},
		"a part of the buffer":          {[]event{buffered(0, 100), poll(30)}, 30},
		"a batch that begins before the offset that was asked for": {
			[]event{fetch(0, 40), arriveDecoded(0, 100), fill(60), startPoll(fetcher.NoLimit), drain(60), fetchOn(0, 100)}, 60,
		},
		"a seek forward over buffered records": {[]event{buffered(0, 100), discard, fetch(0, 900)}, 0},
		"a poll and then a seek back":          {[]event{buffered(0, 100), poll(30), discard, fetch(0, 0)}, 30},
		"a commit adds nothing":                {[]event{buffered(0, 100), poll(30), commitSent(30), poll(70), fetchOn(0, 100)}, 100},
		"the buffer shows what a poll with an unknown limit took": {
			[]event{buffered(0, 100), startPoll(unknownLimit), drain(30)}, 30,
		},
		"so does the next Fetch": {[]event{buffered(0, 100), startPoll(unknownLimit), drain(100), fetchOn(0, 100)}, 100},
		"where discards cannot be seen, a poll counts for no more than its limit": {
			[]event{beginClosing, buffered(0, 100), poll(30), collect, poll(20), discard}, 50,
		},
		"a look in the middle of a discard": {
			[]event{buffered(0, 100), buffered(1, 200), poll(30), stop, drain(70), collect, discard}, 30,
		},
		"an answer that reaches the buffer after the poll has taken a later one": {
			[]event{
				fetch(0, 0), fetch(1, 0), startPoll(85), arriveDecoded(0, 114), arriveDecoded(1, 17), fill(17), drain(17),
				fetchOn(1, 17), fill(114), look, discard,
			}, 17,
		},
		"answers that are buffered in the other order": {
			[]event{buffered(0, 100), buffered(1, 40), poll(50), fetchOn(1, 40), discard}, 50,
		},
		"a pause drops the rest of a partition, and what was polled before still counts": {
			[]event{buffered(0, 100), buffered(1, 40), poll(30), pauseFirst, startPoll(40), drain(110), fetchOn(1, 40), forget(0)}, 70,
		},
		"a broker's next Fetch does not count what a pause has dropped": {
			[]event{buffered(1, 40), pauseSecond, poll(40), forget(1)}, 0,
		},
		"a job's last poll takes two answers that the buffer has never shown": {
			[]event{twoAnswersTogether, fill(140), drain(140), discard}, 140,
		},
		"unless the next Fetch shows that the second came too late": {
			[]event{twoAnswersTogether, fill(100), drain(100), fill(40), discard, fetch(0, 100), fetch(1, 0)}, 100,
		},
		"an answer that is decoded while the client closes": {
			[]event{fetch(0, 0), startPoll(30), beginClosing, arriveDecoded(0, 100), fill(100), discard}, 0,
		},
		"a poll that starts before an answer has entered the buffer": {
			[]event{fetch(0, 0), arriveDecoded(0, 100), startPoll(30), fill(100), drain(30), discard}, 30,
		},
		"a collection before an answer has entered the buffer": {
			[]event{fetch(0, 0), startPoll(30), arriveDecoded(0, 100), collect, fill(100), drain(30), discard}, 30,
		},
		"two seeks with no poll between them": {
			[]event{buffered(0, 100), startPoll(fetcher.NoLimit), drain(100), discard, buffered(0, 40), discard, startPoll(30)}, 100,
		},
		"without fetch sessions, each Fetch is a full one": {
			[]event{buffered(0, 100), startPoll(unknownLimit), drain(100), fetch(0, 100)}, 100,
		},
		"a poll that a rebalance holds back takes only what comes after it": {
			[]event{buffered(0, 100), startPollBehindRebalance, discard, collect, buffered(1, 20), drain(20), fetchOn(1, 20)}, 20,
		},
		"one that is first to the buffer counts once the next starts": {
			[]event{buffered(0, 100), startPollBehindRebalance, drain(30), discard, look, startPoll(30)}, 30,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(fetcher.Config{})
			all(c.events...)(s)
			s.ReportPolled()
			assert.Equal(t, c.want, s.delivered)
		})
	}
}
