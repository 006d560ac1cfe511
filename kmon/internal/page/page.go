// Package page renders a Monitor's state for a person on call.
package page

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

var (
	//go:embed page.html
	source string
	//go:embed page.css
	style string
)

// Data is what the page shows.
type Data struct {
	Now time.Time
	// Base is the handler's path relative to the page: empty, or ending in a slash.
	Base string
	// Paused turns off the automatic refresh.
	Paused bool

	Live, Ready bool
	Findings    []health.Finding
	Clients     []Client
	Groups      []lag.Group
	Clusters    []cluster.Snapshot
	Canaries    []canary.Snapshot
	Advice      []health.Advice
}

// A Client is one client's part of Data.
type Client struct {
	hooks.Facts
	Lag *lag.Consumer
}

// A Renderer turns Data into HTML. It is safe for concurrent use.
type Renderer struct {
	template *template.Template
}

// New parses the page's template.
func New() (*Renderer, error) {
	t, err := template.New("page").Funcs(functions()).Parse(source)
	return &Renderer{t}, err
}

// Render returns the whole page. After an error it returns no part of it.
func (r *Renderer) Render(d *Data) ([]byte, error) {
	var b bytes.Buffer
	if err := r.template.Execute(&b, d); err != nil {
		return nil, fmt.Errorf("rendering the page: %w", err)
	}
	return b.Bytes(), nil
}

// Policy returns a Content-Security-Policy that allows the page's own style
// sheet and nothing else. There are no scripts.
func Policy() string {
	sum := sha256.Sum256([]byte(style))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
		"'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
}

func functions() template.FuncMap {
	return template.FuncMap{
		"style":  func() template.CSS { return template.CSS(style) },
		"isTrue": func(b *bool) bool { return *b },

		"count":           count,
		"duration":        duration,
		"latency":         latency,
		"optionalCount":   optionalCount,
		"optionalSeconds": optionalSeconds,
		"percent":         percent,
		"ranges":          ranges,
		"rate":            rate,
		"seconds":         seconds,
		"share":           share,
		"size":            size,
		"stages":          stages,
		"times":           times,

		"worstPartitions": worstPartitions,
		"worstTopics":     worstTopics,

		"memberBars":    memberBars,
		"roundTripBars": roundTripBars,
		"sparkline":     sparkline,
		"timeline":      timeline,
	}
}
