// Package page renders a Monitor's state, and the runbook, for a person on call.
package page

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"slices"
	"time"

	_ "example.com/kmon/docs" // It registers the runbook.
	"example.com/kmon/hooks"
	"example.com/kmon/internal/bridge/runbook"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/markdown"
	"example.com/kmon/lag"
)

var (
	//go:embed templates/*.html
	templates embed.FS
	//go:embed page.css
	style string
)

// Data is what the page shows.
type Data struct {
	Now time.Time
	// Host names the machine or pod that serves the page. It is empty if that is unknown.
	Host string
	// Base is the handler's path relative to the page: empty, or ending in a slash.
	Base string
	// Paused turns off the automatic refresh.
	Paused bool

	Live, Ready bool
	Findings    []health.Finding
	Cleared     Cleared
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
	templates *template.Template
	runbook   []byte
}

// entryLevel is that of the runbook's headings that are codes.
const entryLevel = 3

// New parses the page's templates, and renders the runbook.
func New() (*Renderer, error) {
	converted := markdown.Convert(runbook.Markdown())
	inRunbook := func(code health.Code) bool {
		return slices.Contains(converted.Headings, markdown.Heading{Level: entryLevel, Anchor: string(code)})
	}
	parsed, err := template.New("page.html").Funcs(functions(inRunbook)).ParseFS(templates, "templates/*.html")
	if err != nil {
		return nil, fmt.Errorf("parsing the page's templates: %w", err)
	}
	var b bytes.Buffer
	if err := parsed.ExecuteTemplate(&b, "runbook.html", converted.HTML); err != nil {
		return nil, fmt.Errorf("rendering the runbook: %w", err)
	}
	return &Renderer{templates: parsed, runbook: b.Bytes()}, nil
}

// Render returns the whole page. After an error it returns no part of it.
func (r *Renderer) Render(d *Data) ([]byte, error) {
	var b bytes.Buffer
	if err := r.templates.Execute(&b, d); err != nil {
		return nil, fmt.Errorf("rendering the page: %w", err)
	}
	return b.Bytes(), nil
}

// Runbook returns what the page's links to "?runbook" expect. It must not be modified.
func (r *Renderer) Runbook() []byte { return r.runbook }

// Policy returns a Content-Security-Policy that allows the page's own style
// sheet and nothing else. There are no scripts.
func Policy() string {
	sum := sha256.Sum256([]byte(style))
	return "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
		"'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
}

func functions(inRunbook func(health.Code) bool) template.FuncMap {
	return template.FuncMap{
		"style":     func() template.CSS { return template.CSS(style) },
		"inRunbook": inRunbook,
		"isTrue":    func(b *bool) bool { return *b },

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
