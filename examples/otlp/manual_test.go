package main

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/internal/metrics"
)

func TestTheManualsNameOnlyWhatKmonExports(t *testing.T) {
	var known []string
	for _, def := range metrics.Catalogue() {
		known = append(known, def.Name)
		for _, key := range def.Keys {
			known = append(known, string(key))
		}
	}
	for _, change := range []string{"gained", "revoked", "lost"} {
		known = append(known, metrics.PartitionKeyPrefix+change)
	}

	// Go identifiers have a capital, and kotel's names begin with messaging.kafka.
	name := regexp.MustCompile("[`\"]((?:kmon|messaging\\.(?:client|consumer|destination|system))\\.[a-z_.]+)[`\"]")
	for _, page := range []string{"migrating.md", "opentelemetry.md"} {
		text, err := os.ReadFile("../../docs/" + page)
		require.NoError(t, err)
		matches := name.FindAllStringSubmatch(string(text), -1)
		require.NotEmpty(t, matches, page)
		for _, match := range matches {
			assert.Contains(t, known, match[1], page)
		}
	}
}
