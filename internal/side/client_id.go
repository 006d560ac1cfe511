package side

import (
	"slices"
	"strings"
)

const (
	maxClientID = 256 // in bytes; franz-go refuses a longer one
	maxName     = 200

	nameSuffix = "-kmon"
	namePrefix = "kmon," // for an ID that has no name
)

// clientID returns the side client's ID, which is the user's with "-kmon" added to its
// name. Some brokers, such as WarpStream, read the key=value parts between an ID's commas
// as settings, so those stay whole. The name is the first other part, and is shortened if
// need be. If the rest leaves no room for "kmon", the ID stays as it is.
func clientID(userID string) string {
	parts := strings.Split(userID, ",")
	i := slices.IndexFunc(parts, func(part string) bool { return !strings.Contains(part, "=") })
	if i < 0 {
		if len(namePrefix)+len(userID) > maxClientID {
			return userID
		}
		return namePrefix + userID
	}

	name := parts[i]
	otherParts := len(userID) - len(name)
	room := min(maxName, maxClientID-len(nameSuffix)-otherParts)
	if room < 0 {
		return userID
	}
	if len(name) > room {
		name = strings.ToValidUTF8(name[:room], "")
	}
	parts[i] = name + nameSuffix
	return strings.Join(parts, ",")
}
