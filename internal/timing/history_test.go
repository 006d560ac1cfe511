package timing

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDropLeastUseful(t *testing.T) {
	gap := func(earlier, later int64) int64 { return later - earlier }
	assert.Equal(t, []int64{0, 50, 52, 100}, DropLeastUseful([]int64{0, 50, 51, 52, 100}, gap))
	assert.Equal(t, []int64{0, 100}, DropLeastUseful([]int64{0, 1, 100}, gap), "the first and the last stay")
}
