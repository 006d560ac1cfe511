package promtest

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A Server is the URL of a running Prometheus.
type Server string

// Labels are those of one series.
type Labels = map[string]string

// Start runs Prometheus on loopback with this configuration and any further flags, until the test ends.
func Start(t *testing.T, config string, flags ...string) Server {
	t.Helper()
	args := []string{"--config.file", WriteTemp(t, config), "--storage.tsdb.path", t.TempDir(), "--web.listen-address", "127.0.0.1:0"}
	address := StartServer(t, `msg="Listening on" .*address=(\S+)\s`, FindProgram(t, "prometheus"), slices.Concat(args, flags)...)
	return Server("http://" + address)
}

// Ask returns the data with which an endpoint of Prometheus's HTTP API answers.
func Ask[Data any](t require.TestingT, s Server, endpoint string, params url.Values) Data {
	response, err := http.Get(string(s) + "/api/v1/" + endpoint + "?" + params.Encode())
	require.NoError(t, err)
	defer response.Body.Close()
	var answer struct {
		Status, Error string
		Data          Data
	}
	require.NoError(t, json.NewDecoder(response.Body).Decode(&answer))
	require.Equal(t, "success", answer.Status, "%s: %s", params.Get("query"), answer.Error)
	return answer.Data
}

// Series returns what a query has given at any time in the last five minutes.
func (s Server) Series(t require.TestingT, query string) (all []Labels) {
	now := time.Now().Unix()
	params := url.Values{"query": {query}, "start": {strconv.FormatInt(now-300, 10)}, "end": {strconv.FormatInt(now, 10)}, "step": {"500ms"}}
	for _, result := range Ask[struct{ Result []struct{ Metric Labels } }](t, s, "query_range", params).Result {
		all = append(all, result.Metric)
	}
	return all
}

// Names returns the name of every metric and label that has been seen.
func (s Server) Names(t require.TestingT) []string {
	return slices.Concat(Ask[[]string](t, s, "label/__name__/values", nil), Ask[[]string](t, s, "labels", nil))
}
