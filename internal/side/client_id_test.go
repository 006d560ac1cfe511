package side

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestClientIDKeepsEachPair(t *testing.T) {
	pairOf := func(length int) string { return "k=" + strings.Repeat("v", length-2) }
	long := strings.Repeat("n", 230)
	for userID, want := range map[string]string{
		"billing": "billing-kmon",
		"billing,ws_host_override=agents.example": "billing-kmon,ws_host_override=agents.example",
		"ws_az=a,billing,eu,ws_x=b=c":             "ws_az=a,billing-kmon,eu,ws_x=b=c",
		"ws_az=a":                                 "kmon,ws_az=a",
		"ws_az=a,ws_x=":                           "kmon,ws_az=a,ws_x=",

		long:                           long[:200] + "-kmon",
		long + ",ws_az=a":              long[:200] + "-kmon,ws_az=a",
		long[:100] + "," + pairOf(155): long[:95] + "-kmon," + pairOf(155),
		"x" + strings.Repeat("é", 110): "x" + strings.Repeat("é", 99) + "-kmon",
		pairOf(251):                    "kmon," + pairOf(251),
		pairOf(252):                    pairOf(252),
		"ab," + pairOf(253):            "ab," + pairOf(253),
	} {
		assert.Equal(t, want, clientID(userID))
		assert.LessOrEqual(t, len(want), maxClientID)
	}
}
