package kmonprom_test

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/plugin/kprom"
)

func TestKpromsLabelsAreReadOnlyByNew(t *testing.T) {
	labels := prometheus.Labels{"team": "payments"}
	s := newService(t, countingRecords(kprom.WithStaticLabel(labels), kprom.WithClientLabel()))
	labels["team"] = "other"
	s.produce(s.newClient(s.KpromHooks(), kgo.ClientID("a")), 1)
	s.produce(s.newClient(s.KpromHooks(), kgo.ClientID("b")), 1)

	got := scrape(t, s.Handler())
	assert.Equal(t, map[string]float64{"payments": 0}, got.sumBy("kgo_buffered_fetch_records_total", "team"))
	assert.Equal(t, map[string]float64{"a": 0, "b": 0}, got.sumBy("kgo_buffered_fetch_records_total", "client_id"))
}
