package hooks

import "time"

// readConversion is how a level.Balancer learns what the finding balancer_inactive goes by.
// The client must have a group.
func (c *client) readConversion() (converted, known bool) {
	c.update(func(now time.Time) { converted, known = c.member.InConvertedGroup(now) })
	return converted, known
}
