//go:build synctests

package kmon_test

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

var (
	incidentCount = flag.Int("incidents", 1000, "sick histories, one for each seed")
	incidentSeed  = flag.Int("incident-seed", 0, "the seed of the first sick history")
)

// These are the least shares of incidents, in percent, that kmon must get right.
const (
	leastCaught     = 99
	leastRightCause = 95
)

func TestSickHistories(t *testing.T) {
	require.Positive(t, *incidentCount)
	verdicts := make([]*verdict, *incidentCount)
	// The summary is made in a cleanup, which is when the parallel subtests have ended.
	t.Cleanup(func() { requireTargets(t, verdicts) })
	for i := range verdicts {
		t.Run(fmt.Sprint("seed=", *incidentSeed+i), func(t *testing.T) {
			workload.OneIn(t, 50)
			t.Parallel()
			kmontest.Virtual(t, func(t *testing.T) { verdicts[i] = newIncident(t, *incidentSeed+i).run() })
		})
	}
}

type tally struct{ incidents, caught, rightCause int }

func (c tally) plus(v *verdict) tally {
	c.incidents++
	if v.caught {
		c.caught++
	}
	if v.rightCause {
		c.rightCause++
	}
	return c
}

// requireTargets has no verdict for a seed that was skipped, or that failed because its fault had no effect.
func requireTargets(t *testing.T, verdicts []*verdict) {
	var total tally
	rows := map[string]tally{}
	for _, v := range verdicts {
		if v == nil {
			continue
		}
		total = total.plus(v)
		for _, row := range []string{"fault: " + v.fault.name, "loop: " + string(v.style.Shape), "commits: " + string(v.style.Commits), "kind: " + v.kind} {
			rows[row] = rows[row].plus(v)
		}
		if !v.rightCause {
			t.Log(v)
		}
	}

	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\tincidents\tcaught\tright cause")
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\n", name, rows[name].incidents, rows[name].caught, rows[name].rightCause)
	}
	fmt.Fprintf(table, "all\t%d\t%d\t%d\n", total.incidents, total.caught, total.rightCause)
	require.NoError(t, table.Flush())
	t.Logf("rerun a seed with -incident-seed N -incidents 1\n%s", &text)

	if total.incidents > 0 {
		assert.GreaterOrEqual(t, 100*total.caught/total.incidents, leastCaught, "percent caught")
		assert.GreaterOrEqual(t, 100*total.rightCause/total.incidents, leastRightCause, "percent with the right cause")
	}
}
