package hooks

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/hooks/internal/fetcher"
)

func TestTheLimitOfAPollIsReadFromItsTrace(t *testing.T) {
	const call = "github.com/twmb/franz-go/pkg/kgo.(*Client).PollRecords"
	for name, c := range map[string]struct {
		trace string
		want  int64
	}{
		"a limit":           {call + "(0xc000100000, {0x9a0, 0xc000200000}, 0x1f4)\n", 500},
		"no limit":          {call + "(0xc000100000, {0x0, 0x0}, 0x0)\n", fetcher.NoLimit},
		"an unsure value":   {call + "(0xc000100000, {0x0, 0x0}, 0x1f4?)\n", 0},
		"an inlined call":   {call + "(...)\n", 0},
		"a trace cut short": {call + "(0xc000100000, {0x0, 0x0}, 0x1f", 0},
		"no such call":      {"main.main()\n", 0},
	} {
		assert.Equal(t, c.want, limitIn([]byte(c.trace)), name)
	}
}
