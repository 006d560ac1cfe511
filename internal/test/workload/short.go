package workload

import (
	"flag"
	"hash/crc32"
	"os"
	"testing"
)

// OneIn marks a long simulation that has many cases. Unless every long simulation
// is wanted (see [Long]), it skips all but about one in n of them. They are picked
// by name, so the same ones run each time.
func OneIn(t testing.TB, n uint32) {
	t.Helper()
	if crc32.ChecksumIEEE([]byte(t.Name()))%n != 0 {
		Long(t)
	}
}

// Long marks a long simulation. It skips the test unless KMON_TEST_LONG=1 is set, as
// it is in CI, or tests are named with -run. Under -short it always skips: the race
// detector runs that way, and it slows virtual time twenty-fold.
func Long(t testing.TB) {
	t.Helper()
	if testing.Short() || !longTestsAreWanted() {
		t.Skip("a long simulation: to run it, leave out -short, and set KMON_TEST_LONG=1 or name the test with -run")
	}
}

// longTestsAreWanted must be called during a test. go test keeps cached results
// apart by the variables that a test reads, but it misses those read during initialization.
func longTestsAreWanted() bool {
	return os.Getenv("KMON_TEST_LONG") == "1" || flag.Lookup("test.run").Value.String() != ""
}
