package metrics

import (
	"reflect"
	"slices"
	"sync"
	"weak"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
)

// A scope is all that kmon has on one provider.
type scope struct {
	provider metric.MeterProvider
	meter    metric.Meter
	clients  *Clients

	mu   sync.Mutex // never taken during a collection
	sets map[*Part]*instrumentSet
}

// scopes has to be global, because a provider offers no place to keep a value. Its
// pointers are weak, so that a provider that is dropped takes its scope with it.
var scopes struct {
	mu  sync.Mutex
	all []weak.Pointer[scope]
}

// firstGlobal is OpenTelemetry's stand-in for the global provider. Once that is
// set, the two are one provider with two identities.
var firstGlobal = otel.GetMeterProvider()

func meterOf(provider metric.MeterProvider) metric.Meter {
	return provider.Meter(ScopeName, metric.WithInstrumentationVersion(Version), metric.WithSchemaURL(SchemaURL))
}

// scopeOf also goes by the provider's meter, which a provider shares with a wrapper around it.
func scopeOf(provider metric.MeterProvider) *scope {
	meter := meterOf(provider)
	isGlobal := same(meter, meterOf(firstGlobal))

	scopes.mu.Lock()
	defer scopes.mu.Unlock()
	scopes.all = slices.DeleteFunc(scopes.all, func(p weak.Pointer[scope]) bool { return p.Value() == nil })
	for _, p := range scopes.all {
		s := p.Value()
		if s == nil {
			continue
		}
		bothGlobal := isGlobal && same(s.provider, firstGlobal)
		if same(s.provider, provider) || same(s.meter, meter) || bothGlobal {
			return s
		}
	}
	s := &scope{provider: provider, meter: meter, clients: newClients(), sets: map[*Part]*instrumentSet{}}
	scopes.all = append(scopes.all, weak.Make(s))
	return s
}

// same is == for interfaces, without the panic on a value that holds a slice or a map.
func same[T comparable](a, b T) bool {
	return reflect.ValueOf(a).Comparable() && a == b
}

func (s *scope) instrumentSet(part *Part) (*instrumentSet, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if set := s.sets[part]; set != nil {
		return set, nil
	}
	set, err := newInstrumentSet(s, part)
	if err != nil {
		return nil, err
	}
	s.sets[part] = set
	return set, nil
}
