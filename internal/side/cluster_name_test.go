package side

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A Cluster does not connect until it is asked something, so none of these is dialled.
func TestAClusterIsNamedAfterItsLeastSeed(t *testing.T) {
	for _, c := range []struct {
		seeds []string
		want  string
	}{
		{[]string{"b.test:9093", "a.test:9093"}, "a.test:9093"},
		{[]string{"A.test"}, "a.test:9092"},
		{[]string{"::1"}, "[::1]:9092"},
		{[]string{"[::1]"}, "[::1]:9092"},
		{[]string{"[::1]:9093"}, "[::1]:9093"},
		{[]string{"secret@a.test:9092", "b.test"}, "b.test:9092"},
		{[]string{"user:secret@a.test:9092"}, "kafka"},
		{[]string{"user:secret:a.test:9092"}, "kafka"},
		{[]string{"sasl://user:secret@a.test:9092?token=secret"}, "kafka"},
		{[]string{"\xff"}, "kafka"},
	} {
		cluster, err := NewCluster([]kgo.Opt{kgo.SeedBrokers(c.seeds...)})
		require.NoError(t, err)
		assert.Equal(t, c.want, cluster.Name(), c.seeds)
		cluster.Close()
	}
}
