package health_test

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/kmon/health"
)

func ExampleFinding() {
	f := health.Finding{
		Code: health.ProduceStalled, Severity: health.Critical, Cause: "NOT_ENOUGH_REPLICAS",
		Topic: "orders", Partitions: []int32{3}, Broker: new(int32(0)),
	}
	if f.Severity >= health.Warning {
		fmt.Println(f)
	}
	// Output: critical produce_stalled cause="NOT_ENOUGH_REPLICAS" topic="orders" partitions=[3] broker=0
}

func TestNamesStayText(t *testing.T) {
	assert.Equal(t, `info x client="a\n\x1b[2J"`, health.Finding{Code: "x", Client: "a\n\x1b[2J"}.String())
}

func TestTheClusterIsInTheTextAndTheLog(t *testing.T) {
	f := health.Finding{Code: "x", Cluster: "main", Group: "billing"}
	assert.Equal(t, `info x cluster="main" group="billing"`, f.String())
	assert.Contains(t, f.LogValue().String(), "cluster=main")
}

func TestSeverityIsANameInJSON(t *testing.T) {
	var severities []health.Severity
	require.NoError(t, json.Unmarshal([]byte(`["info","warning","critical"]`), &severities))
	assert.Equal(t, []health.Severity{health.Info, health.Warning, health.Critical}, severities)
	require.ErrorContains(t, json.Unmarshal([]byte(`["fatal"]`), &severities), "fatal")
}

func TestALogLineStaysShortForAWideTopic(t *testing.T) {
	line := func(partitions int) string {
		var b strings.Builder
		slog.New(slog.NewJSONHandler(&b, nil)).Info("", "finding", health.Finding{Partitions: make([]int32, partitions)})
		return b.String()
	}
	hundred := `"partitions":[` + strings.Repeat("0,", 99) + "0]"
	assert.Contains(t, line(100), hundred)
	assert.NotContains(t, line(100), "more_partitions")
	assert.Contains(t, line(100_000), hundred+`,"more_partitions":99900`)
}
