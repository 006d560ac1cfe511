package locate

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestFrameString(t *testing.T) {
	for function, want := range map[string]string{
		"main.main":                                "main.main",
		"acme.dev/billing.(*Store[...]).save":      "billing.(*Store[...]).save",
		"acme.dev/billing.run.func1-range2":        "billing.run.func1-range2",
		"gopkg.in/yaml%2ev3.(*parser).peek":        "yaml.v3.(*parser).peek",
		"github.com/jackc/pgx/v5.(*Conn).QueryRow": "pgx.(*Conn).QueryRow",
	} {
		assert.Equal(t, want+" (orders.go:42)", frame{function: function, file: "/home/u/src/orders.go", line: 42}.String())
	}
}
