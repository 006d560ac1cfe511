package side_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/internal/side"
)

func TestTopicsAreSortedAndDistinct(t *testing.T) {
	assert.Equal(t, []string{"audit", "orders"}, side.Topics([]side.Partition{orders(0), {Topic: "audit"}, orders(1)}))
	assert.Empty(t, side.Topics(nil))
}
