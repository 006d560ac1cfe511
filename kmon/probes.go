package kmon

import (
	"errors"
	"fmt"
	"net/http"

	"example.com/kmon/internal/task"
	"example.com/kmon/kmon/internal/finding"
)

// LiveHandler answers a liveness probe at any path. It answers 503, with the reason, if
// restarting this process would help, and otherwise 200. A restart helps when the code
// behind a local finding has hung for the stuck threshold (5 min by default), and no
// fault in Kafka could explain that.
//
// It reads the last evaluation, which is at most a second old, and takes no lock.
func (m *Monitor) LiveHandler() http.Handler { return m.probe((*state).live) }

// ReadyHandler answers a readiness probe at any path. It answers 503, with the reason,
// while the liveness probe fails, while the rule given to [WithReadiness] returns an
// error, and after the Monitor has closed. Otherwise it answers 200.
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
	if s.livenessFailure != "" {
		return errors.New(s.livenessFailure)
	}
	return nil
}

func (m *Monitor) ready(s *state) (err error) {
	if s.closed {
		return ErrClosed
	}
	if err := s.live(); err != nil {
		return err
	}
	if m.readiness == nil {
		return nil
	}
	defer task.Recover("calling the readiness rule")
	err = errors.New("the readiness rule panicked") // returned only if the call below panics
	return m.readiness(finding.Clone(s.clientFindings))
}
