package advice

import (
	"time"

	"example.com/kmon/internal/bridge/usage"
	"example.com/kmon/kmon/health"
)

// ampleLinger is the linger beyond which more of it is not what tiny batches need.
const ampleLinger = 100 * time.Millisecond

// fitSkippingReset is for a member whose reset offset is sound, so that only its start skips.
func fitSkippingReset(c *usage.Client, a *health.Advice) {
	if resetsToEnd(c) {
		return
	}
	a.Option = "kgo.ConsumeStartOffset"
	a.Change = "Add .AtStart() to the offset, so that a partition with no commit is read from its start. " +
		"If kgo.ConsumeStartOffset is not set, the start is the offset given to kgo.ConsumeResetOffset."
}

func fitTinyBatches(c *usage.Client, a *health.Advice) {
	switch {
	case c.ManualFlushing && c.Knows("ManualFlushing"):
		a.Option = "kgo.ManualFlushing"
		a.Change = "Produce more records before each Flush. Under kgo.ManualFlushing, the linger has no effect."
	case c.Linger >= ampleLinger:
		a.Change = "The linger is long enough already. Look for a ProduceSync or a Flush after each record, which ends it early, " +
			"or for records that are spread over very many partitions."
	}
}
