package position

import "time"

// A Limited source can be told how long its consumers' records may wait. *hooks.Tracker is one.
type Limited interface{ limit() *Limit }

// A Limit is embedded to make a Limited source, with no method in the public API.
type Limit struct{ maxTimeLag time.Duration }

func (l *Limit) limit() *Limit { return l }

// SetMaxTimeLag must be called before the source has clients. They then keep the timestamps
// of their uncommitted records, which a consumer with no limit is spared.
func SetMaxTimeLag(s Limited, maxTimeLag time.Duration) { s.limit().maxTimeLag = maxTimeLag }

// MaxTimeLag returns 0 if none is set.
func MaxTimeLag(s Limited) time.Duration { return s.limit().maxTimeLag }

// A Record is one that has been fetched. Written is zero if its timestamp is not known.
type Record struct {
	Offset  int64
	Written time.Time
}
