package text_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/internal/text"
)

func TestClean(t *testing.T) {
	assert.Equal(t, "orders", text.Clean("orders"))
	assert.Equal(t, "a\uFFFDb", text.Clean("a\xffb"))
	assert.Equal(t, strings.Repeat("é", 127)+"…", text.Clean(strings.Repeat("é", 200)), "the cut is between two characters")
}
