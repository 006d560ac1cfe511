package rules_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/rules"
)

func TestTheRunbookAndTheConstantsListTheCatalogue(t *testing.T) {
	runbook, err := os.ReadFile("../../../docs/findings.md")
	require.NoError(t, err)
	entries := map[health.Code]string{}
	for _, section := range strings.Split(string(runbook), "\n### ")[1:] {
		code, entry, _ := strings.Cut(section, "\n\n")
		entries[health.Code(code)] = entry
	}
	files, err := filepath.Glob("../../health/code*.go")
	require.NoError(t, err)
	var constants []health.Code
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range regexp.MustCompile(`Code = "(\w+)"`).FindAllStringSubmatch(string(source), -1) {
			constants = append(constants, health.Code(match[1]))
		}
	}

	codes := slices.Concat(new(cluster.View).Codes(), new(canary.Canary).Codes())
	for _, rule := range rules.All() {
		codes = append(codes, rule.Code)
		entry := entries[rule.Code]
		headline, _, _ := strings.Cut(strings.ToLower(entry), ". ")
		for severity := health.Info; severity <= health.Critical; severity++ {
			assert.Equal(t, slices.Contains(rule.Severities, severity), strings.Contains(headline, severity.String()), "%s: %s", rule.Code, severity)
		}
		assert.Equal(t, rule.Local, strings.Contains(headline, "local"), rule.Code)
	}
	for _, code := range codes {
		assert.Contains(t, entries[code], "**Check**", code)
		assert.Contains(t, entries[code], "**Do**", code)
	}
	assert.Len(t, entries, len(codes))
	assert.ElementsMatch(t, codes, constants)
}

func TestCausesComeBeforeTheirSymptoms(t *testing.T) {
	var before []health.Code
	for _, rule := range rules.All() {
		assert.Subset(t, before, rule.SymptomOf, rule.Code)
		assert.NotEmpty(t, rule.Advice, rule.Code)
		before = append(before, rule.Code)
	}
}
