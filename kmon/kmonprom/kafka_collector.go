package kmonprom

import (
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// A kafkaCollector gives kafka_exporter's series to a registry.
type kafkaCollector struct{ sources *kafkaSources }

func (kafkaCollector) Describe(out chan<- *prometheus.Desc) {
	for _, f := range kafkaFamilies() {
		out <- f.desc()
	}
}

func (c kafkaCollector) Collect(out chan<- prometheus.Metric) {
	sample := c.sources.read()
	for _, f := range kafkaFamilies() {
		desc := f.desc()
		f.series(sample, func(labels labelSet, value int64) {
			out <- &gauge{desc: desc, labels: labels, value: float64(value)}
		})
	}
}

func (f family) desc() *prometheus.Desc { return prometheus.NewDesc(f.name, f.help, f.labels, nil) }

// A gauge is like the result of prometheus.NewConstMetric, but shares its labels with others.
type gauge struct {
	desc   *prometheus.Desc
	labels labelSet
	value  float64
}

func (g *gauge) Desc() *prometheus.Desc { return g.desc }

func (g *gauge) Write(out *dto.Metric) error {
	out.Label = g.labels
	out.Gauge = &dto.Gauge{Value: &g.value}
	return nil
}
