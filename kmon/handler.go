package kmon

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel"

	"example.com/kmon/kmon/internal/page"
)

// Handler serves /livez, /readyz, the Report at /report.json, and a page for
// people at /, which links to the runbook at /?runbook. Mount it anywhere with
// http.StripPrefix. It only answers GET and HEAD.
//
// The Report and the page show topics, groups and hosts to whoever asks. To serve
// only the probes, use [Monitor.LiveHandler] and [Monitor.ReadyHandler].
func (m *Monitor) Handler() http.Handler {
	routes := map[string]http.Handler{
		"":            m.pageHandler(),
		"livez":       m.LiveHandler(),
		"readyz":      m.ReadyHandler(),
		"report.json": http.HandlerFunc(m.serveReport),
	}
	// A ServeMux would redirect a stripped path to one outside the prefix.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch route := routes[strings.TrimPrefix(r.URL.Path, "/")]; {
		case route == nil:
			http.NotFound(w, r)
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "only GET and HEAD are allowed", http.StatusMethodNotAllowed)
		default:
			route.ServeHTTP(w, r)
		}
	})
}

func (m *Monitor) serveReport(w http.ResponseWriter, _ *http.Request) {
	setHeaders(w, "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(m.Report()) // fails only if the caller has gone
}

func (m *Monitor) pageHandler() http.Handler {
	loadRenderer := sync.OnceValues(page.New) // lazily, since most processes never serve the page
	render := func(r *http.Request) ([]byte, error) {
		renderer, err := loadRenderer()
		if err != nil {
			return nil, err
		}
		// The runbook shares the page's path, so it is reachable through any route or proxy that the page is.
		if r.URL.Query().Has("runbook") {
			return renderer.Runbook(), nil
		}
		return renderer.Render(m.pageData(r))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := render(r)
		if err != nil {
			otel.Handle(err)
			http.Error(w, "the page failed to render; report.json may still work", http.StatusInternalServerError)
			return
		}
		setHeaders(w, "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", page.Policy())
		_, _ = w.Write(body)
	})
}

func (m *Monitor) pageData(r *http.Request) *page.Data {
	report := m.Report()
	host, _ := os.Hostname() // The page does without a name if there is none.
	data := &page.Data{
		Now:      time.Now(),
		Host:     host,
		Paused:   r.URL.Query().Has("paused"),
		Live:     report.Live,
		Ready:    report.Ready,
		Findings: report.Findings,
		Cleared:  m.cleared(),
		Groups:   report.Groups,
		Clusters: report.Clusters,
		Canaries: report.Canaries,
		Advice:   m.Advise(),
		Base:     linkBase(r),
	}
	for _, c := range report.Clients {
		data.Clients = append(data.Clients, page.Client(c))
	}
	return data
}

func (m *Monitor) cleared() page.Cleared {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.history.Cleared()
}

// linkBase returns what the page's relative links must start with. If the page is
// requested as /kafka and not /kafka/, they would otherwise miss the prefix.
func linkBase(r *http.Request) string {
	requested, err := url.ParseRequestURI(r.RequestURI)
	if err != nil {
		return ""
	}
	if requested.Path == "" || strings.HasSuffix(requested.Path, "/") {
		return ""
	}
	return path.Base(requested.EscapedPath()) + "/"
}

func setHeaders(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
}
