package hooks

import (
	"slices"

	"example.com/kmon/internal/bridge/callers"
)

// A callersOwner is how a Monitor reads which code calls the clients, and is called by them.
type callersOwner = callers.Owner

// listCallers takes the callbacks that Wrap was given. They are the user's own, where those
// of the built client may be a GroupTransactSession's wrappers.
func (c *client) listCallers(wrappedCallbacks []string) {
	c.callers = callers.Add(c.tracker, callers.Client{
		Name:            c.name,
		Callbacks:       slices.Concat(wrappedCallbacks, c.settings.Callbacks),
		BlocksRebalance: c.settings.BlockRebalance,
	})
}
