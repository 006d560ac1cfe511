package kmonprom

import (
	"errors"
	"fmt"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/kmon/internal/bridge/partitions"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/lag"
)

// AttachKafkaExporter adds the metrics of kafka_exporter (github.com/danielqsj/kafka_exporter),
// with its names and labels, until detach is called. The kafka_consumergroup_* series come from
// the Watcher and the others from the View, and either may be nil. docs/exporter.md lists them,
// and says where their values differ from kafka_exporter's.
//
// A scrape reads the last samples, and sends no request. Unlike kmon's own series, these are
// never folded. From its next sample on, the View also asks for the start of each log.
//
// The series do not name their cluster, so an Exporter serves one at a time, and a second call
// before detach returns an error. With [WithRegistry] they are in that registry, whose checks
// make a scrape of very many partitions several times slower.
func (e *Exporter) AttachKafkaExporter(watcher *lag.Watcher, view *cluster.View) (detach func(), err error) {
	sources := &kafkaSources{watcher: watcher, view: view}
	if err := e.kafka.attach(sources); err != nil {
		return nil, fmt.Errorf("kmonprom: AttachKafkaExporter: %w", err)
	}
	unsubscribe := func() {}
	if view != nil {
		unsubscribe = partitions.Subscribe(view)
	}
	return sync.OnceFunc(func() {
		e.kafka.detach()
		unsubscribe()
	}), nil
}

// kafkaSources are the Watcher and the View of one cluster. One of them may be nil.
type kafkaSources struct {
	watcher *lag.Watcher
	view    *cluster.View
}

func (s *kafkaSources) read() *kafkaSample {
	var groups []partitions.Group
	if s.watcher != nil {
		groups = partitions.ReadGroups(s.watcher)
	}
	var state partitions.Cluster
	if s.view != nil {
		state = partitions.ReadCluster(s.view)
	}
	return newKafkaSample(state, groups)
}

// A kafkaExporter holds what is attached to an Exporter.
//
// A registry checks, hashes and sorts every series in every scrape, which takes seconds for the
// million of a large cluster. So they bypass it, unless it is the service's own: that may be
// served by another handler, or add labels.
type kafkaExporter struct {
	registerer prometheus.Registerer // nil if the series bypass the registry

	mu      sync.Mutex    // guards sources, and whether they are registered
	sources *kafkaSources // nil while nothing is attached
}

func (k *kafkaExporter) attach(sources *kafkaSources) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case sources.watcher == nil && sources.view == nil:
		return errors.New("the Watcher and the View are both nil")
	case k.sources != nil:
		return errors.New("a cluster is already attached, and the series could not be told apart; give each cluster an Exporter of its own")
	}
	if k.registerer != nil {
		if err := k.registerer.Register(kafkaCollector{sources}); err != nil {
			return err
		}
	}
	k.sources = sources
	return nil
}

func (k *kafkaExporter) detach() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.registerer != nil {
		k.registerer.Unregister(kafkaCollector{k.sources})
	}
	k.sources = nil
}

// unregistered returns the sources whose series the handler has to add, or nil.
func (k *kafkaExporter) unregistered() *kafkaSources {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.registerer != nil {
		return nil
	}
	return k.sources
}
