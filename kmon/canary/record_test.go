package canary

import (
	"encoding/hex"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// golden returns a record as version 1 stored it. These bytes must never change.
func golden(t testing.TB) (record, []byte) {
	stored, err := hex.DecodeString("4b4d4e43" + "01" + "000102030405060708090a0b0c0d0e0f" + "0000000000000102" + "17979cfe362a0000")
	require.NoError(t, err)
	return record{runID{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, 258, 1_700_000_000e9}, stored
}

func TestVersion1IsWrittenAndReadAsItWas(t *testing.T) {
	want, stored := golden(t)
	assert.Equal(t, stored, want.encode())
	for _, value := range [][]byte{stored, slices.Concat(stored, []byte("a later field"))} {
		got, ok := decodeRecord(value)
		require.True(t, ok)
		assert.Equal(t, want, got)
	}
}

func TestOtherValuesArePassedOver(t *testing.T) {
	_, stored := golden(t)
	others := [][]byte{slices.Concat([]byte("KMNC\x02"), stored[5:]), slices.Concat([]byte("KMNC\x00"), stored[5:]), slices.Concat([]byte("X"), stored[1:])}
	for n := range stored {
		others = append(others, stored[:n])
	}
	for _, value := range others {
		_, ok := decodeRecord(value)
		assert.False(t, ok, "%x", value)
	}
}

func FuzzDecodeRecord(f *testing.F) {
	_, stored := golden(f)
	for _, seed := range [][]byte{nil, []byte("KMNC"), []byte("KMNC\x02"), stored[:20], stored, slices.Concat(stored, stored)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		if r, ok := decodeRecord(value); ok {
			require.Equal(t, value[:recordSize], r.encode())
		} else {
			require.Zero(t, r)
		}
	})
}
