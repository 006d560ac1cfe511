package main

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/examples/internal/promtest"
	"example.com/kmon/kmon/kmontest"
)

// output can be read while the exporter writes it.
type output struct{ promtest.Output }

// await returns the first match of a pattern, and then its groups.
func (o *output) await(t *testing.T, pattern string) []string {
	t.Helper()
	eventually(t, func(t *assert.CollectT) { assert.Regexp(t, pattern, o.String()) })
	return regexp.MustCompile(pattern).FindStringSubmatch(o.String())
}

func (o *output) awaitAddress(t *testing.T) string {
	t.Helper()
	return o.await(t, `msg=serving metrics=http://(\S+)/metrics`)[1]
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, promtest.WaitTimeout, promtest.PollInterval)
}

func brokersFlag(kit *kmontest.Kit) string { return "-brokers=" + strings.Join(kit.SeedBrokers(), ",") }

// startProgram runs the exporter in real time until the test ends, and returns its log.
func startProgram(t *testing.T, args ...string) *output {
	log := &output{}
	ctx, stop := context.WithCancel(context.Background())
	status := make(chan int, 1)
	go func() { status <- run(ctx, append(args, "-listen=127.0.0.1:0"), log) }()
	t.Cleanup(func() {
		stop()
		assert.Zero(t, <-status, log)
	})
	return log
}

// A running exporter has no listener, so it also works in virtual time.
type running struct {
	*exporter
	t   *testing.T
	log *output
}

// startExporter connects to the kit's cluster, whatever the arguments say.
func startExporter(t *testing.T, kit *kmontest.Kit, args ...string) *running {
	r := &running{t: t, log: &output{}}
	cfg, err := parseFlags(append([]string{brokersFlag(kit)}, args...), r.log)
	require.NoError(t, err)
	cfg.clientOpts = append(cfg.clientOpts, kit.ClientOptions()...)
	r.exporter, err = newExporter(cfg, newLogger(r.log, cfg.connection.Redact))
	require.NoError(t, err)
	t.Cleanup(r.close)
	return r
}

// get requires the status 200.
func (r *running) get(path string) string {
	r.t.Helper()
	response := httptest.NewRecorder()
	r.handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	require.Equal(r.t, http.StatusOK, response.Code, "%s: %s", path, response.Body)
	return response.Body.String()
}

func download(t require.TestingT, url string) string {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode)
	return string(body)
}

// An admin writes records and commits offsets.
type admin struct {
	t      *testing.T
	kit    *kmontest.Kit
	client *kgo.Client
}

func newAdmin(t *testing.T, kit *kmontest.Kit) admin {
	return admin{t: t, kit: kit, client: kit.NewClient(kgo.RecordPartitioner(kgo.ManualPartitioner()))}
}

// produce takes the number of records for partitions 0, 1 and so on.
func (a admin) produce(topic string, counts ...int) {
	var records []*kgo.Record
	for partition, count := range counts {
		for range count {
			records = append(records, &kgo.Record{Topic: topic, Partition: int32(partition)})
		}
	}
	require.NoError(a.t, a.client.ProduceSync(a.t.Context(), records...).FirstErr())
}

// commit sets the offsets of partitions 0, 1 and so on, for a group with no members.
func (a admin) commit(group, topic string, offsets ...int64) {
	committed := kmsg.OffsetCommitRequestTopic{Topic: topic, TopicID: a.kit.Kfake().TopicInfo(topic).TopicID}
	for i, offset := range offsets {
		committed.Partitions = append(committed.Partitions, kmsg.OffsetCommitRequestTopicPartition{Partition: int32(i), Offset: offset, LeaderEpoch: -1})
	}
	req := kmsg.NewPtrOffsetCommitRequest()
	req.Group = group
	req.Topics = []kmsg.OffsetCommitRequestTopic{committed}
	resp, err := req.RequestWith(a.t.Context(), a.client)
	require.NoError(a.t, err)
	require.Zero(a.t, resp.Topics[0].Partitions[0].ErrorCode)
}
