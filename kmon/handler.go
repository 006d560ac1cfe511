package kmon

import (
	"encoding/json"
	"net/http"
)

// Handler serves /livez, /readyz and the Report at /report.json. Mount it with
// http.StripPrefix. The Report shows topics, groups and member IDs to whoever
// asks; to serve only the probes, use [Monitor.LiveHandler] and [Monitor.ReadyHandler].
func (m *Monitor) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /livez", m.LiveHandler())
	mux.Handle("GET /readyz", m.ReadyHandler())
	mux.HandleFunc("GET /report.json", m.serveReport)
	return mux
}

func (m *Monitor) serveReport(w http.ResponseWriter, _ *http.Request) {
	setHeaders(w, "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(m.Report()) // fails only if the caller has gone
}

func setHeaders(w http.ResponseWriter, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
}
