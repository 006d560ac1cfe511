//go:build synctests

package side_test

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"example.com/kmon/internal/side"
)

func TestFindCoordinatorsBatchesWhereItCan(t *testing.T) {
	for name, c := range map[string]struct {
		versions *kversion.Versions
		requests int64
	}{
		"Kafka 2.8": {kversion.V2_8_0(), 3},
		"Kafka 3.0": {kversion.V3_0_0(), 1},
	} {
		t.Run(name, func(t *testing.T) {
			withCluster(t, func(t *testing.T, f *fixture) {
				groups := []string{"audit", "billing", "shipping"}
				broker := f.discovered(kgo.MaxVersions(c.versions)).Broker(0)
				requests := f.countRequests(kmsg.FindCoordinator)

				found, err := side.FindCoordinators(t.Context(), broker, groups)
				require.NoError(t, err)
				require.Len(t, found, 3)
				for _, group := range groups {
					assert.Equal(t, side.Coordinator{Broker: f.Kfake().CoordinatorFor(group)}, found[group])
				}
				assert.Equal(t, c.requests, requests.Load())

				f.FailRequests(kmsg.FindCoordinator, kerr.GroupAuthorizationFailed)
				found, err = side.FindCoordinators(t.Context(), broker, groups)
				require.NoError(t, err)
				assert.Equal(t, "GROUP_AUTHORIZATION_FAILED", found["billing"].Cause)
			})
		})
	}
}

func TestFindCoordinatorsFailsWithTheRequest(t *testing.T) {
	_, err := side.FindCoordinators(t.Context(), failing(io.EOF), []string{"billing"})
	assert.ErrorIs(t, err, io.EOF)
}
