package side_test

import (
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/options"
	"example.com/kmon/internal/side"
)

func TestCause(t *testing.T) {
	for err, want := range map[error]string{
		nil:                      "no_response",
		context.DeadlineExceeded: "no_response",
		context.Canceled:         "canceled",
		io.EOF:                   "connection_closed",
		kerr.NotCoordinator:      "NOT_COORDINATOR",
		fmt.Errorf("%w: kgo.SASL", options.ErrUnreadable): "unreadable_options",
	} {
		assert.Equal(t, want, side.Cause(err), "%v", err)
	}
}
