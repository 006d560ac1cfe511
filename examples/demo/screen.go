package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"
)

const (
	clearScreen = "\x1b[H\x1b[2J"
	cursorHome  = "\x1b[H"
	eraseLine   = "\x1b[K"
	eraseBelow  = "\x1b[J"
)

// screen redraws the summary in place on a terminal. Anywhere else it appends
// plain text, and less often.
type screen struct {
	out      io.Writer
	inPlace  bool
	interval time.Duration
	drawn    bool // the terminal has been cleared once
}

func newScreen(out io.Writer) *screen {
	if isTerminal(out) {
		return &screen{out: out, inPlace: true, interval: 250 * time.Millisecond}
	}
	return &screen{out: out, interval: 3 * time.Second}
}

func isTerminal(out io.Writer) bool {
	file, ok := out.(*os.File)
	term := os.Getenv("TERM")
	if !ok || term == "" || term == "dumb" {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

func (s *screen) draw(summary string) error {
	if !s.inPlace {
		return s.say(summary)
	}
	// Overwriting does not flicker as clearing would.
	start := cursorHome
	if !s.drawn {
		start = clearScreen
		s.drawn = true
	}
	return s.say(start + strings.ReplaceAll(summary, "\n", eraseLine+"\n") + eraseBelow)
}

func (s *screen) say(text string) error {
	if _, err := fmt.Fprintln(s.out, text); err != nil {
		return fmt.Errorf("writing the summary: %w", err)
	}
	return nil
}

// printable replaces control characters, so that a broker's text cannot send escape sequences to the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) || r == '\n' || r == '\t' {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
