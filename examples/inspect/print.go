package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"

	"example.com/kmon/examples/internal/terminal"
)

// The cells of a value that is not known, and of one that does not exist.
const (
	unknown = "?"
	none    = "-"
)

func formatJSON(out io.Writer, snap snapshot) error {
	encoded, err := json.Marshal(snap)
	if err != nil {
		return err
	}
	// The encoder lets C1 controls and direction overrides through.
	_, err = fmt.Fprintln(out, terminal.Escape(string(encoded)))
	return err
}

func formatTables(out io.Writer, snap snapshot) error {
	page := bufio.NewWriter(out)
	for _, s := range snap.sections() {
		if err := s.write(page); err != nil {
			return err
		}
	}
	return page.Flush()
}

func (snap snapshot) sections() []section {
	sections := []section{clusterSection(snap.Cluster), topicSection(snap.Cluster, snap.Topics), groupSection(snap)}
	sections = append(sections, tooEarlySections(snap)...)
	if snap.Canary != nil {
		sections = append(sections, canarySections(*snap.Canary)...)
	}
	if snap.Check != nil {
		sections = append(sections, verdictSection(*snap.Check))
	}
	return sections
}

type section struct {
	heading string
	tables  []table
}

func (s section) write(out io.Writer) error {
	fmt.Fprintf(out, "%s\n\n", s.heading)
	for _, t := range s.tables {
		if err := t.write(out); err != nil {
			return err
		}
	}
	return nil
}

type table struct {
	columns []string
	rows    [][]string
}

// write leaves out a table that has no rows.
func (t table) write(out io.Writer) error {
	if len(t.rows) == 0 {
		return nil
	}
	aligned := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(aligned, strings.Join(t.columns, "\t"))
	for _, row := range t.rows {
		fmt.Fprintln(aligned, strings.Join(row, "\t"))
	}
	fmt.Fprintln(aligned)
	return aligned.Flush()
}

// textCell quotes a broker's text if it holds control characters, or if it could be
// mistaken for several cells or for a missing value.
func textCell(text, ifEmpty string) string {
	if text == "" {
		return ifEmpty
	}
	quoted := strconv.Quote(text)
	needsEscapes := quoted != `"`+text+`"`
	isAmbiguous := strings.Contains(text, " ") || text == unknown || text == none
	if needsEscapes || isAmbiguous {
		return quoted
	}
	return text
}

func numberCell[N int | int32 | int64](number *N, ifNil string) string {
	if number == nil {
		return ifNil
	}
	return strconv.FormatInt(int64(*number), 10)
}

// withCause puts any cause in brackets after a state.
func withCause[S ~string](state S, cause string) string {
	if cause == "" {
		return string(state)
	}
	return string(state) + " (" + textCell(cause, unknown) + ")"
}

func decimalCell(number *float64, scale float64, format string) string {
	if number == nil {
		return unknown
	}
	return fmt.Sprintf(format, *number*scale)
}

func percentCell(share *float64) string { return decimalCell(share, 100, "%.1f%%") }

func sizeCell(bytes *int64) string {
	if bytes == nil || *bytes < 1024 {
		return numberCell(bytes, unknown)
	}
	size := float64(*bytes) / 1024
	units := "KMGTPE"
	for size >= 1024 {
		size /= 1024
		units = units[1:]
	}
	return fmt.Sprintf("%.1f%ciB", size, units[0])
}

func yesNoCell(yes *bool) string {
	switch {
	case yes == nil:
		return unknown
	case *yes:
		return "yes"
	default:
		return "no"
	}
}
