package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/examples/internal/connect"
	"example.com/kmon/lag"
)

const topic, recordAge = "orders", 2 * time.Hour

// fixture is a fake cluster whose topic has ten old records.
type fixture struct {
	*kfake.Cluster
	t       *testing.T
	brokers string
	client  *kgo.Client
	admin   *kadm.Client
}

func newFixture(t *testing.T, clientOpts []kgo.Opt, opts ...kfake.Opt) fixture {
	cluster, err := kfake.NewCluster(append(opts, kfake.NumBrokers(2), kfake.SeedTopics(1, topic))...)
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	client, err := kgo.NewClient(append(clientOpts, kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.ProducerLinger(0))...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	for range 10 {
		record := &kgo.Record{Topic: topic, Timestamp: time.Now().Add(-recordAge)}
		require.NoError(t, client.ProduceSync(t.Context(), record).FirstErr())
	}
	return fixture{cluster, t, " " + strings.Join(cluster.ListenAddrs(), " , "), client, kadm.NewClient(client)}
}

func (f fixture) commit(group string, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, offset, -1)
	require.NoError(f.t, f.admin.CommitAllOffsets(f.t.Context(), group, offsets))
}

type outcome struct {
	code           int
	stdout, stderr string
}

func runInspect(t *testing.T, args ...string) outcome {
	var stdout, stderr strings.Builder
	code := run(t.Context(), args, &stdout, &stderr)
	return outcome{code, stdout.String(), stderr.String()}
}

func (o outcome) groups(t *testing.T) []lag.Group {
	t.Helper()
	return o.document(t).Groups
}

func (o outcome) document(t *testing.T) snapshot {
	t.Helper()
	require.Equal(t, exitOK, o.code, o.stderr)
	var seen snapshot
	require.NoError(t, json.Unmarshal([]byte(o.stdout), &seen))
	return seen
}

// cells gives each line with a bar between its cells.
func cells(tables string) []string {
	return strings.Split(regexp.MustCompile(`  +`).ReplaceAllString(tables, "|"), "\n")
}

func TestTablesShowLagAndWhatIsUnknown(t *testing.T) {
	f := newFixture(t, nil)
	f.commit("done", 10)
	f.commit("dead", 4)

	got := runInspect(t, "-brokers", f.brokers, "-group-pattern", "^d", "-group", "absent")
	require.Equal(t, exitOK, got.code, got.stderr)
	assert.Empty(t, got.stderr)
	_, groups, _ := strings.Cut(got.stdout, "Groups at")
	assert.Equal(t, []string{
		"",
		"GROUP|KIND|STATE|MEMBERS|IDLE|SKEW|LAG|TIME-LAG|STATUS",
		"absent|?|?|?|?|?|?|?|unknown (GROUP_ID_NOT_FOUND)",
		"dead|classic|Empty|0|0|-|6|2h0m|stopped (no_members)",
		"done|classic|Empty|0|0|-|0|0s|ok",
		"",
		"GROUP|TOPIC|PARTITION|CURRENT-OFFSET|LOG-END-OFFSET|LAG|TIME-LAG|STATUS|CONSUMER-ID|HOST|CLIENT-ID",
		"dead|orders|0|4|10|6|2h0m|stopped (no_members)|-|-|-",
		"done|orders|0|10|10|0|0s|ok|-|-|-",
		"", "",
	}, cells(regexp.MustCompile(`2h0m\d+s`).ReplaceAllString(groups, "2h0m"))[1:])
}

func TestJSONIsOneObjectWithTheChosenGroups(t *testing.T) {
	f := newFixture(t, nil)
	var object map[string]json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(runInspect(t, "-brokers", f.brokers, "-json").stdout), &object))
	assert.ElementsMatch(t, []string{"time", "cluster", "topics", "groups"}, slices.Collect(maps.Keys(object)))
	assert.JSONEq(t, "[]", string(object["groups"]))

	for _, name := range []string{"billing-eu", "billing-us", "mail"} {
		f.commit(name, 7)
	}
	t.Setenv(envBrokers, f.brokers)
	for flags, want := range map[string][]string{
		"":                               {"billing-eu", "billing-us", "mail"},
		"-group mail":                    {"mail"},
		"-group-pattern ^billing":        {"billing-eu", "billing-us"},
		"-group mail -group-pattern us$": {"billing-us", "mail"},
	} {
		var names []string
		for _, group := range runInspect(t, append(strings.Fields(flags), "-json")...).groups(t) {
			names = append(names, group.Name)
			assert.Equal(t, new(int64(3)), group.Lag)
		}
		assert.Equal(t, want, names, flags)
	}
}

func TestEveryFollowsChangesAndOutlastsAnOutage(t *testing.T) {
	f := newFixture(t, nil)
	f.commit("mail", 4)
	ctx, interrupt := context.WithTimeout(t.Context(), time.Minute)
	defer interrupt()
	printed, stdout := io.Pipe()
	var stderr strings.Builder
	exited := make(chan int, 1)
	go func() {
		defer stdout.Close()
		exited <- run(ctx, []string{"-brokers", f.brokers, "-json", "-every", "100ms"}, stdout, &stderr)
	}()
	lines := bufio.NewScanner(printed)
	awaitLag := func(want *int64) {
		for {
			require.True(t, lines.Scan(), "the output ended")
			var seen snapshot
			require.NoError(t, json.Unmarshal(lines.Bytes(), &seen))
			require.Len(t, seen.Groups, 1)
			if assert.ObjectsAreEqual(want, seen.Groups[0].Lag) && (seen.Failure != "") == (want == nil) {
				return
			}
		}
	}

	awaitLag(new(int64(6)))
	f.commit("mail", 9)
	awaitLag(new(int64(1)))
	f.Close()
	awaitLag(nil)
	awaitLag(nil)
	interrupt()
	_, err := io.Copy(io.Discard, printed)
	require.NoError(t, err)
	assert.Equal(t, exitOK, <-exited)
	assert.Contains(t, stderr.String(), "cannot read the cluster")
}

func TestAnIncompleteSampleIsPrintedAndFails(t *testing.T) {
	f := newFixture(t, nil)
	f.commit("mail", 4)
	coordinator := f.CoordinatorFor("mail")
	f.ControlKey(kmsg.ListGroups.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.KeepControl()
		response := request.ResponseKind().(*kmsg.ListGroupsResponse)
		response.ErrorCode = kerr.CoordinatorLoadInProgress.Code
		return response, nil, f.CurrentNode() != coordinator
	})

	got := runInspect(t, "-brokers", f.brokers)
	assert.Equal(t, exitFailed, got.code)
	assert.Contains(t, strings.Join(cells(got.stdout), "\n"), "mail|orders|0|4|10|6|")
	assert.Regexp(t, "groups may be missing.*COORDINATOR_LOAD_IN_PROGRESS", got.stderr)
}

func TestAnUnreachableClusterFails(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	address := silent.Addr().String()
	assert.Equal(t,
		outcome{exitFailed, "", "inspect: cannot read the cluster at " + address + ": no answer within 200ms\n"},
		runInspect(t, "-brokers", address, "-group", "mail", "-timeout", "200ms"))

	silent.Close()
	for _, mode := range []string{"-json", "-every=1s"} {
		got := runInspect(t, "-brokers", address, mode)
		assert.Equal(t, exitFailed, got.code)
		assert.Empty(t, got.stdout)
		assert.Contains(t, got.stderr, "connection refused")
	}
}

func TestBadFlagsAreExplained(t *testing.T) {
	for _, variable := range []string{connect.EnvUser, connect.EnvPassword, connect.EnvToken} {
		t.Setenv(variable, "")
	}
	t.Setenv(envBrokers, newFixture(t, nil).brokers)
	for flags, want := range map[string]string{
		"-brokers ,":                   "no brokers",
		"-brokers 127.0.0.1:port":      "-brokers: ",
		"-brokers kafka://127.0.0.1":   "not a URL",
		"stray":                        `unexpected argument "stray"`,
		"-group=":                      "the name is empty",
		"-group-pattern (":             "missing closing )",
		"-every -1s":                   "less than 100ms",
		"-canary=":                     "a topic's name",
		"-canary a/b":                  "a topic's name",
		"-canary-create":               "needs -canary",
		"-timeout 0":                   "not positive",
		"-max-time-lag 0":              "not positive",
		"-check -every 1s":             "for a single run",
		"-watch 1s":                    "needs -check",
		"-check -watch -1s":            "is negative",
		"-command-config absent":       "-command-config: cannot read the file",
		"-tls-ca absent.pem":           "no such file",
		"-tls-ca main.go":              "holds no PEM certificate",
		"-tls-key main.go":             "go together",
		"-sasl gssapi":                 "is not plain",
		"-sasl-user ops":               "needs -sasl",
		"-sasl plain":                  connect.EnvUser,
		"-sasl plain -sasl-user ops":   connect.EnvPassword,
		"-sasl oauthbearer":            connect.EnvToken,
		"-sasl plain -sasl-password x": "not defined",
	} {
		got := runInspect(t, strings.Fields(flags)...)
		assert.Equal(t, exitUsage, got.code, flags)
		assert.Empty(t, got.stdout, flags)
		assert.Contains(t, strings.Split(got.stderr, "\n")[0], want, flags)
	}
}
