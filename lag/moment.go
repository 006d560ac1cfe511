package lag

import "time"

// A moment is a time that is only ever compared, in a third of a time.Time's
// size. Each partition's history has many. The zero moment is the zero time.
type moment time.Duration

// origin carries a monotonic reading, so that moments ignore steps of the clock.
var origin = time.Now().Add(-time.Hour)

func momentOf(t time.Time) moment {
	if t.IsZero() {
		return 0
	}
	return moment(t.Sub(origin))
}

func (m moment) since(earlier moment) time.Duration { return time.Duration(m - earlier) }
