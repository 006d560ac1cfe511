package rules_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	// Importing a package adds its definitions.
	_ "example.com/kmon/kmon/canary"
	_ "example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
	_ "example.com/kmon/kmon/internal/rules"
)

// The tests in this file fail when a step of adding a finding is missing, in this
// package, kmon/cluster or kmon/canary. Each failure says what is left to do.

func TestDefinitionsAreValid(t *testing.T) {
	for _, problem := range finding.AllProblems() {
		t.Error(problem)
	}
}

func TestEachCodeHasOneConstantAndOneDefinition(t *testing.T) {
	constants := codeConstants(t)
	definitions := map[health.Code]int{}
	for _, d := range mainDefinitions() {
		definitions[d.Code]++
	}
	for code, names := range constants {
		if len(names) > 1 {
			t.Errorf("The constants %v in kmon/health are all %q. Give each a code of its own.", names, code)
		}
		if definitions[code] == 0 {
			t.Errorf("health.%s has no definition. Add one to a findings_*.go file in kmon/internal/rules, kmon/cluster or kmon/canary.", names[0])
		}
		if definitions[code] > 1 {
			t.Errorf("health.%s has %d definitions. If they are in different catalogues, set SharedCode in all but one.", names[0], definitions[code])
		}
	}
	for _, d := range finding.AllSummaries() {
		if constants[d.Code] == nil {
			t.Errorf("The code %q has no constant. Declare one in a code*.go file in kmon/health, as: Name Code = %[1]q", d.Code)
		}
	}
}

func TestEachCodeIsInTheRunbook(t *testing.T) {
	entries := runbookEntries(t)
	for _, d := range mainDefinitions() {
		entry, found := entries[d.Code]
		delete(entries, d.Code)
		if !found {
			t.Errorf("docs/findings.md has no entry for %s. Add one under the heading \"### %[1]s\", in the form of the others.", d.Code)
			continue
		}
		for _, item := range []string{"**Check**", "**Do**"} {
			if !strings.Contains(entry, item) {
				t.Errorf("The entry for %s in docs/findings.md needs a list item that starts with %s.", d.Code, item)
			}
		}

		want := map[string]bool{"local": d.Local}
		for severity := health.Info; severity <= health.Critical; severity++ {
			want[severity.String()] = slices.Contains(d.Severities, severity)
		}
		firstSentence, _, _ := strings.Cut(strings.ToLower(strings.ReplaceAll(entry, "\n", " ")), ". ")
		for word, applies := range want {
			if applies && !strings.Contains(firstSentence, word) {
				t.Errorf("The first sentence of the entry for %s in docs/findings.md must say %q, as its definition does.", d.Code, word)
			}
			if !applies && strings.Contains(firstSentence, word) {
				t.Errorf("The first sentence of the entry for %s in docs/findings.md says %q, but its definition does not.", d.Code, word)
			}
		}
	}
	for code := range entries {
		t.Errorf("docs/findings.md has an entry for %s, which has no definition. Add the definition, or remove the entry.", code)
	}
}

func TestEachCodeIsTested(t *testing.T) {
	tests := readAll(t, "findings*_test.go") + readAll(t, "../../cluster/findings*_test.go") + readAll(t, "../../canary/findings*_test.go")
	tests = regexp.MustCompile(`(?m)^\s*//.*$`).ReplaceAllString(tests, "") // a comment tests nothing
	for code, names := range codeConstants(t) {
		mention := regexp.MustCompile(`\b(health\.` + names[0] + `|` + string(code) + `)\b`)
		if !mention.MatchString(tests) {
			t.Errorf("health.%s has no test. Add its cases to a findings*_test.go file in the package of its definition.", names[0])
		}
	}
}

func mainDefinitions() []finding.Summary {
	return slices.DeleteFunc(finding.AllSummaries(), func(d finding.Summary) bool { return d.SharedCode })
}

// codeConstants returns the names of the constants in kmon/health, by their value.
func codeConstants(t *testing.T) map[health.Code][]string {
	constants := map[health.Code][]string{}
	for _, match := range regexp.MustCompile(`(\w+) +Code = "(\w+)"`).FindAllStringSubmatch(readAll(t, "../../health/code*.go"), -1) {
		code := health.Code(match[2])
		constants[code] = append(constants[code], match[1])
	}
	require.NotEmpty(t, constants)
	return constants
}

// runbookEntries returns the text under each third-level heading.
func runbookEntries(t *testing.T) map[health.Code]string {
	entries := map[health.Code]string{}
	for _, section := range strings.Split(readAll(t, "../../../docs/findings.md"), "\n### ")[1:] {
		heading, entry, _ := strings.Cut(section, "\n")
		code := health.Code(heading)
		if _, repeated := entries[code]; repeated {
			t.Errorf("docs/findings.md has two entries for %s. Remove one.", code)
		}
		entries[code] = entry
	}
	return entries
}

// readAll joins the files that match a pattern.
func readAll(t *testing.T, pattern string) string {
	files, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.NotEmpty(t, files, pattern)
	var all strings.Builder
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		all.Write(content)
	}
	return all.String()
}
