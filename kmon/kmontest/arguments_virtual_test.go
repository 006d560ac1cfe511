//go:build synctests

package kmontest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRequireQuietRefusesADurationWithoutAUnit(t *testing.T) {
	withFindingFixture(t, "30 ns of quiet would prove nothing", func(t *testing.T, b findingFixture) {
		assert.Contains(t, b.failure(func() { b.RequireQuiet(30) }), "30 * time.Second")
	})
}
