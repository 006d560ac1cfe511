package kmon

import (
	"errors"
	"fmt"
	"net/http"

	"example.com/kmon/internal/task"
	"example.com/kmon/kmon/internal/rules"
)

// LiveHandler answers a liveness probe at any path: 503, with the reason, if
// restarting this process would help, and otherwise 200. That is when a local
// finding has lasted for the stuck period, and Kafka itself seems well.
//
// It reads the last verdict, which is at most a second old, and takes no lock.
func (m *Monitor) LiveHandler() http.Handler { return m.probe((*state).live) }

// ReadyHandler answers a readiness probe at any path: 200 until the Monitor
// closes, except while liveness fails or the rule of [WithReadiness] objects.
func (m *Monitor) ReadyHandler() http.Handler { return m.probe(m.ready) }

func (m *Monitor) probe(check func(*state) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		setHeaders(w, "text/plain; charset=utf-8")
		if err := check(m.state.Load()); err != nil {
			w.WriteHeader(http.StatusServiceUnavailable)
			fmt.Fprintln(w, err)
			return
		}
		fmt.Fprintln(w, "ok")
	})
}

func (s *state) live() error {
	if s.verdict.Dead != "" {
		return errors.New(s.verdict.Dead)
	}
	return nil
}

func (m *Monitor) ready(s *state) (err error) {
	if s.closed {
		return ErrClosed
	}
	if err := s.live(); err != nil || m.readiness == nil {
		return err
	}
	defer task.Recover("calling the readiness rule")
	err = errors.New("the readiness rule panicked") // stands only if it does
	return m.readiness(rules.Clone(s.verdict.Findings))
}
