package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
)

// The cells of a value that is not known, and of one that does not exist.
const unknown, none = "?", "-"

func formatJSON(out io.Writer, seen snapshot) error {
	encoded, err := json.Marshal(seen)
	if err != nil {
		return err
	}
	// The encoder lets C1 controls and direction overrides through.
	_, err = fmt.Fprintln(out, escapeUnprintable(string(encoded)))
	return err
}

func formatTables(out io.Writer, seen snapshot) error {
	page := bufio.NewWriter(out)
	fmt.Fprintf(page, "Groups at %s: %d\n\n", seen.Time.Format(time.RFC3339), len(seen.Groups))
	for _, t := range []table{groupTable(seen.Groups), partitionTable(seen.Groups)} {
		if err := t.write(page); err != nil {
			return err
		}
	}
	return page.Flush()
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

// textCell quotes a broker's text if it could steer the terminal, or pass for other cells.
func textCell(text, ifEmpty string) string {
	switch quoted := strconv.Quote(text); {
	case text == "":
		return ifEmpty
	case quoted != `"`+text+`"`, strings.Contains(text, " "), text == unknown, text == none:
		return quoted
	default:
		return text
	}
}

func numberCell[N int | int64](number *N, ifNil string) string {
	if number == nil {
		return ifNil
	}
	return strconv.FormatInt(int64(*number), 10)
}

// escapeUnprintable uses JSON's escapes, so that a JSON text keeps its meaning.
func escapeUnprintable(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}
