package kmonprom

import (
	"io"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
)

// A familyEncoder writes one family after another, and reuses the memory of their series.
type familyEncoder struct {
	out     expfmt.Encoder
	metrics []*dto.Metric
}

func newFamilyEncoder(w io.Writer, format expfmt.Format) *familyEncoder {
	return &familyEncoder{out: expfmt.NewEncoder(w, format)}
}

func (e *familyEncoder) encode(f family, sample *kafkaSample) error {
	count := 0
	f.series(sample, func(labels labelSet, value int64) {
		if count == len(e.metrics) {
			e.metrics = append(e.metrics, &dto.Metric{Gauge: &dto.Gauge{Value: new(float64)}})
		}
		e.metrics[count].Label = labels
		*e.metrics[count].Gauge.Value = float64(value)
		count++
	})
	if count == 0 {
		return nil
	}
	return e.out.Encode(&dto.MetricFamily{Name: &f.name, Help: &f.help, Type: dto.MetricType_GAUGE.Enum(), Metric: e.metrics[:count]})
}
