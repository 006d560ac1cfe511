package canary

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (l *ledger) write(sequence uint64, offset int64) harm {
	return l.acknowledge(l.send(sequence, true, &writes{count: 1}), offset, time.Now())
}

func TestACutLogLosesRecordsThatWereAlreadyRead(t *testing.T) {
	var l ledger
	for offset := range int64(5) {
		l.write(uint64(offset+1), offset)
		l.read(uint64(offset+1), offset)
	}
	l.position = 5

	assert.Equal(t, harm{lost: 2}, l.write(6, 3))
	assert.Equal(t, int64(3), l.position, "the reader goes back for the new record")
	assert.Zero(t, l.write(7, 4), "each loss counts once")
	_, h := l.read(3, 2)
	assert.Zero(t, h, "reading an offset again is no repeat")
}

func TestRecordsInFlightTogetherMayLandInEitherOrder(t *testing.T) {
	var l ledger
	first, second := l.send(1, true, &writes{count: 1}), l.send(2, true, &writes{count: 1})
	assert.Zero(t, l.acknowledge(first, 1, time.Now()))
	assert.Zero(t, l.acknowledge(second, 0, time.Now()))
	for offset, e := range []*entry{second, first} {
		got, h := l.read(e.sequence, int64(offset))
		assert.Same(t, e, got)
		assert.Zero(t, h)
	}
}

func TestALedgerThatIsNotReadStaysSmallAndBlamesNobody(t *testing.T) {
	var l ledger
	for offset := range int64(10 * ledgerSize) {
		require.Zero(t, l.write(uint64(offset+1), offset))
	}
	assert.Len(t, l.entries, ledgerSize)
	assert.Zero(t, l.audit(time.Now(), 0))
	assert.Zero(t, l.audit(time.Now().Add(time.Hour), 0))
}
