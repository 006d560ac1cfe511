package fetcher_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/hooks/internal/fetcher"
)

// decode plays franz-go's hook for a batch that it could read.
func decode(s *script) {
	if s.WatchesDecodes() {
		s.BatchDecoded("orders", 0)
	}
}

func failToDecompress(s *script) { s.BatchNotDecompressed("orders", 0, s.now) }

func advance(s *script) { s.Advance(s.now) }

func TestRereads(t *testing.T) {
	seekBack := all(fetch(0, 30), arrive(0, 30, 100), decode, drain(70), fetch(0, 100), wait(10), advance)
	// Within a session, a Fetch for the same offset does not list the partition.
	badCRC := all(arrive(0, 30, 100), drain(70), fetchUnchanged(), wait(10), advance)
	dropped := all(fetch(0, 30), arrive(0, 30, 100), drain(70), wait(10), advance)
	tooLarge := all(fetch(0, 30), arrive(0, 30, 100), failToDecompress, drain(70), wait(600))
	revoke := func(s *script) { s.Assigned(s.orders(), 1) }
	const repeating, undecodable = "repeating", "undecodable"
	for name, c := range map[string]struct {
		events []event
		want   string
	}{
		"a few retries":                         {[]event{repeat(3, seekBack)}, ""},
		"more retries":                          {[]event{repeat(4, seekBack)}, repeating},
		"retries that have ended":               {[]event{repeat(9, seekBack), wait(21)}, ""},
		"retries of a later record":             {[]event{repeat(9, seekBack), fetch(0, 31), arrive(0, 31, 100)}, ""},
		"a seek back every ten minutes":         {[]event{repeat(9, wait(600), seekBack)}, ""},
		"rebalances that drop the buffer":       {[]event{repeat(9, seekBack, revoke, advance)}, ""},
		"one answer is dropped before decoding": {[]event{repeat(4, seekBack), dropped, seekBack}, repeating},
		"no answer is decoded":                  {[]event{fetch(0, 30), repeat(5, badCRC)}, undecodable},
		"one is at last":                        {[]event{fetch(0, 30), repeat(5, badCRC), decode}, ""},
		"the application skips that":            {[]event{fetch(0, 30), repeat(5, badCRC), fetch(0, 31)}, ""},
		"franz-go stops fetching":               {[]event{tooLarge}, undecodable},
		"the application skips the batch":       {[]event{tooLarge, advance, fetch(0, 100)}, ""},
		"good batches came before it":           {[]event{fetch(0, 0), arrive(0, 0, 100), failToDecompress, drain(100), fetch(0, 30), wait(3)}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(fetcher.Config{})
			all(c.events...)(s)
			readings := s.readings()
			require.Len(t, readings, 1)
			reread := readings[0].Reread
			require.Equal(t, c.want != "", reread != nil)
			if reread == nil {
				assert.Empty(t, s.Snapshot(s.now).Failing)
				return
			}
			assert.EqualValues(t, 30, reread.Offset)
			assert.Equal(t, c.want == undecodable, reread.Undecodable)
			assert.Equal(t, c.want == undecodable, len(s.Snapshot(s.now).Failing) == 1)
		})
	}
}

func TestDecodesAreWatchedOnlyWhileInDoubt(t *testing.T) {
	s := newScript(fetcher.Config{})
	reread := all(fetch(0, 30), arrive(0, 30, 100), advance)
	repeat(2, reread)(s)
	assert.False(t, s.WatchesDecodes(), "any pause or rebalance causes one reread")
	reread(s)
	assert.True(t, s.WatchesDecodes())
	all(fetch(0, 100), advance)(s)
	assert.False(t, s.WatchesDecodes())
}

func TestADroppedTopicsBadBatchIsForgotten(t *testing.T) {
	s := newScript(fetcher.Config{})
	all(fetch(0, 30), arrive(0, 30, 100), failToDecompress, drain(70), wait(600))(s)
	require.Len(t, s.readings(), 1)
	s.topology.Subscription.Current = func() []string { return nil }
	assert.Empty(t, s.readings())
	assert.Empty(t, s.Snapshot(s.now).Failing)
}
