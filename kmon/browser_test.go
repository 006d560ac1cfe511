//go:build synctests

package kmon_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A browser is one tab of Chromium, driven through its DevTools protocol. Its command line
// would not do, since that opens no window as narrow as a phone, and measures nothing.
type browser struct {
	t        *testing.T
	commands *os.File
	messages *bufio.Reader
	session  string
	lastID   int
	// events are those that have come since the page was opened.
	events []browserMessage
}

// A browserMessage is a command, its answer or an event.
type browserMessage struct {
	ID      int             `json:"id,omitempty"`
	Session string          `json:"sessionId,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   json.RawMessage `json:"error,omitempty"`
}

// startBrowser skips the test if Chromium is missing, except in CI.
func startBrowser(t *testing.T) *browser {
	program, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("chromium is not installed")
	}
	require.NoError(t, err)
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--hide-scrollbars", "--user-data-dir=" + t.TempDir(),
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--remote-debugging-pipe",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root without
	}
	input, commands, err := os.Pipe()
	require.NoError(t, err)
	defer input.Close()
	messages, output, err := os.Pipe()
	require.NoError(t, err)
	defer output.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	var log bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.ExtraFiles = []*os.File{input, output}
	cmd.Stderr = &log
	cmd.WaitDelay = 10 * time.Second
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		commands.Close() // Chromium takes this as the order to quit.
		if err := cmd.Wait(); err != nil {
			t.Logf("Chromium ended with %v:\n%s", err, &log)
		}
		messages.Close()
	})

	b := &browser{t: t, commands: commands, messages: bufio.NewReader(messages)}
	tab := command[struct{ TargetID string }](b, "Target.createTarget", `{"url": "about:blank"}`)
	attached := command[struct{ SessionID string }](b, "Target.attachToTarget", fmt.Sprintf(`{"targetId": %q, "flatten": true}`, tab.TargetID))
	b.session = attached.SessionID
	b.do("Page.enable", `{}`)
	b.do("Log.enable", `{}`)
	return b
}

func command[Result any](b *browser, method, params string) (result Result) {
	b.lastID++
	encoded, err := json.Marshal(browserMessage{ID: b.lastID, Session: b.session, Method: method, Params: []byte(params)})
	require.NoError(b.t, err)
	_, err = b.commands.Write(append(encoded, 0))
	require.NoError(b.t, err)

	answer := b.read()
	for answer.ID != b.lastID {
		answer = b.read()
	}
	require.Empty(b.t, string(answer.Error), method)
	require.NoError(b.t, json.Unmarshal(answer.Result, &result))
	return result
}

func (b *browser) do(method, params string) { command[struct{}](b, method, params) }

func (b *browser) read() (message browserMessage) {
	encoded, err := b.messages.ReadBytes(0)
	require.NoError(b.t, err)
	require.NoError(b.t, json.Unmarshal(encoded[:len(encoded)-1], &message))
	if message.Method != "" {
		b.events = append(b.events, message)
	}
	return message
}

// open returns once the page has loaded.
func (b *browser) open(address string) {
	b.events = nil
	b.do("Page.navigate", fmt.Sprintf(`{"url": %q}`, address))
	for !slices.ContainsFunc(b.events, func(m browserMessage) bool { return m.Method == "Page.loadEventFired" }) {
		b.read()
	}
}

// complaints returns what the browser has logged about the page, such as a breach of its policy.
func (b *browser) complaints() (all []string) {
	for _, event := range b.events {
		if event.Method == "Log.entryAdded" {
			all = append(all, string(event.Params))
		}
	}
	return all
}

func (b *browser) resize(width, height int) {
	b.do("Emulation.setDeviceMetricsOverride", fmt.Sprintf(`{"width": %d, "height": %d, "deviceScaleFactor": 1, "mobile": false}`, width, height))
}

// preferScheme takes light or dark.
func (b *browser) preferScheme(scheme string) {
	b.do("Emulation.setEmulatedMedia", fmt.Sprintf(`{"features": [{"name": "prefers-color-scheme", "value": %q}]}`, scheme))
}

// tap clicks on the element that a script gives.
func (b *browser) tap(element string) {
	box := evaluate[struct{ X, Y float64 }](b, "(e => { e.scrollIntoView(); return e.getClientRects()[0].toJSON() })("+element+")")
	for _, event := range []string{"mousePressed", "mouseReleased"} {
		b.do("Input.dispatchMouseEvent", fmt.Sprintf(`{"type": %q, "x": %f, "y": %f, "button": "left", "clickCount": 1}`, event, box.X+5, box.Y+5))
	}
}

// screenshot returns a PNG of what fits in the window.
func (b *browser) screenshot() []byte {
	return command[struct{ Data []byte }](b, "Page.captureScreenshot", `{}`).Data
}

// evaluate runs a script in the page, whatever its policy says.
func evaluate[Value any](b *browser, script string) Value {
	quoted, err := json.Marshal(script)
	require.NoError(b.t, err)
	answer := command[struct {
		Result           struct{ Value Value }
		ExceptionDetails json.RawMessage
	}](b, "Runtime.evaluate", fmt.Sprintf(`{"expression": %s, "returnByValue": true}`, quoted))
	require.Empty(b.t, string(answer.ExceptionDetails))
	return answer.Result.Value
}
