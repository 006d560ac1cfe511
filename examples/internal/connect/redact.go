package connect

import (
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
)

// Redact removes the password or token from a text. A broker's error may quote what it was sent.
//
// From a refused login it removes the user's name too, which is the password if the two were
// swapped. Elsewhere that name stays, since it is often a part of a topic's or a group's.
func (s *Settings) Redact(text string) string {
	refusal := kerr.SaslAuthenticationFailed.Message
	before, after, isRefused := strings.Cut(text, refusal)
	if !isRefused {
		return redact(text, s.sent.secret)
	}
	return redact(before, s.sent.secret) + refusal + redact(after, s.sent.secret, s.sent.user)
}

func redact(text string, secrets ...string) string {
	var forms []string
	for _, secret := range secrets {
		if secret == "" {
			continue
		}
		quoted := strconv.Quote(secret)
		asInSCRAM := strings.NewReplacer("=", "=3D", ",", "=2C").Replace(secret)
		forms = append(forms, secret, quoted[1:len(quoted)-1], asInSCRAM)
	}
	// The longest goes first, so that no rest of it is left where another is its beginning.
	slices.SortFunc(forms, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, form := range forms {
		pairs = append(pairs, form, "[redacted]")
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
