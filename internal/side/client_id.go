package side

import (
	"slices"
	"strings"
)

const (
	maxClientID = 256 // franz-go refuses a longer one
	maxName     = 200

	nameSuffix = "-kmon"
	namePrefix = "kmon," // for an ID that has no name
)

// clientID marks a user's client ID as kmon's. Some brokers, such as WarpStream, read
// the key=value parts between its commas as settings, so only the first other part is
// changed or cut. If the rest leaves no room for the mark, the ID stays as it is.
func clientID(users string) string {
	parts := strings.Split(users, ",")
	i := slices.IndexFunc(parts, func(part string) bool { return !strings.Contains(part, "=") })
	if i < 0 {
		if len(namePrefix)+len(users) > maxClientID {
			return users
		}
		return namePrefix + users
	}

	name := parts[i]
	room := min(maxName, maxClientID-len(nameSuffix)-(len(users)-len(name)))
	if room < 0 {
		return users
	}
	if len(name) > room {
		name = strings.ToValidUTF8(name[:room], "")
	}
	parts[i] = name + nameSuffix
	return strings.Join(parts, ",")
}
