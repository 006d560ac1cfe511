package side_test

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"

	"example.com/kmon/internal/side"
)

func TestFilter(t *testing.T) {
	orders, audit, retry := regexp.MustCompile(`orders`), regexp.MustCompile(`^audit$`), regexp.MustCompile(`-retry$`)
	for name, c := range map[string]struct {
		filter side.Filter
		want   []string
	}{
		"the zero filter": {want: []string{"eu-orders", "orders-retry", "audit", "audits"}},
		"any inclusion":   {side.Filter{Include: []*regexp.Regexp{orders, audit}}, []string{"eu-orders", "orders-retry", "audit"}},
		"any exclusion":   {side.Filter{Exclude: []*regexp.Regexp{orders, audit}}, []string{"audits"}},
		"exclusion wins":  {side.Filter{Include: []*regexp.Regexp{orders}, Exclude: []*regexp.Regexp{retry}}, []string{"eu-orders"}},
	} {
		var selected []string
		for _, topic := range []string{"eu-orders", "orders-retry", "audit", "audits"} {
			if c.filter.Selects(topic) {
				selected = append(selected, topic)
			}
		}
		assert.Equal(t, c.want, selected, name)
	}
}
