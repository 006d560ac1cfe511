package workload

import (
	"hash/crc32"
	"testing"
)

// OneIn skips all but about one in n tests under -short, picked by name so that
// each kind is still run. The race detector slows virtual time twenty-fold.
func OneIn(t testing.TB, n uint32) {
	if testing.Short() && crc32.ChecksumIEEE([]byte(t.Name()))%n != 0 {
		t.Skip("a long simulation")
	}
}

// Long skips a test under -short.
func Long(t testing.TB) {
	if testing.Short() {
		t.Skip("a long simulation")
	}
}
