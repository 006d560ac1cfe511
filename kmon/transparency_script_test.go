//go:build synctests

package kmon_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"example.com/kmon/kmon/kmontest"
)

const (
	// transparencySecret begins every credential and every part of a record. Its
	// length is a multiple of three, so its base64 begins theirs too.
	transparencySecret = "hush-hush"
	transparencyBatch  = 4
)

// A transparencyRun is one run of the script, on a cluster of its own.
type transparencyRun struct {
	*transcript
	t         *testing.T
	kit       *kmontest.Kit
	transport transparencyTransport
	watched   bool

	sent, polled map[string]int // records, by client
}

// One broker and one partition: with more, the way that franz-go spreads its
// work over requests depends on the scheduler.
func newTransparencyRun(t *testing.T, transport transparencyTransport, watched bool) *transparencyRun {
	kit := kmontest.New(t, append([]kmontest.Option{
		kmontest.WithBrokers(1), kmontest.WithTopic("orders", 1), kmontest.WithTopic("invoices", 1),
	}, transport.cluster...)...)

	var names []string
	for _, topic := range []string{"orders", "invoices"} {
		names = append(names, transcriptJSON(kit.Kfake().TopicInfo(topic).TopicID), topic)
	}
	r := &transparencyRun{
		transcript: &transcript{topics: strings.NewReplacer(names...)},
		t:          t, kit: kit, transport: transport, watched: watched, sent: map[string]int{}, polled: map[string]int{},
	}
	kit.Kfake().Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		kit.Kfake().KeepControl()
		r.noteRequest(request)
		if transport.intercept == nil {
			return nil, nil, false
		}
		answer := transport.intercept(request)
		return answer, nil, answer != nil
	})
	return r
}

func (r *transparencyRun) options(name string, own ...kgo.Opt) []kgo.Opt {
	return slices.Concat(r.kit.ClientOptions(), []kgo.Opt{
		kgo.ClientID(name), kgo.WithHooks(transcriptHook{r.transcript, name}),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ManualFlushing(),
	}, r.transport.client, own)
}

func (r *transparencyRun) newClient(name string, own ...kgo.Opt) *kgo.Client {
	build := kgo.NewClient
	if r.watched {
		build = r.kit.Monitor.NewClient
	}
	cl, err := build(r.options(name, own...)...)
	require.NoError(r.t, err)
	r.t.Cleanup(cl.CloseAllowingRebalance)
	return cl
}

func (r *transparencyRun) produce(cl *kgo.Client, topic string) {
	hook := transcriptHook{r.transcript, cl.OptValue(kgo.ClientID).(string)}
	for i := range transparencyBatch {
		cl.Produce(r.t.Context(), &kgo.Record{
			Topic: topic, Key: []byte(transparencySecret + "key"), Value: []byte(transparencySecret + "value"),
			Headers:   []kgo.RecordHeader{{Key: transparencySecret + "name", Value: []byte(transparencySecret + "header")}},
			Timestamp: time.Unix(946684800, 0),
		}, func(record *kgo.Record, err error) {
			hook.called(fmt.Sprintf("promise %s@%d err=%v", record.Topic, record.Offset, err))
		})
		// Until the topic is known, a flush would cut batches at random.
		if i == 0 && r.sent[hook.client] == 0 {
			require.NoError(r.t, cl.Flush(r.t.Context()))
		}
	}
	require.NoError(r.t, cl.Flush(r.t.Context()))
	r.sent[hook.client] += transparencyBatch
}

// transparencySteadyMetadata goes before a client's first record. That makes two goroutines
// ask for metadata, which comes to one request or two as the scheduler has it.
// Just after a refresh franz-go pauses, and always joins the two.
func transparencySteadyMetadata(cl *kgo.Client) {
	cl.ForceMetadataRefresh()
	synctest.Wait()
}

// transparencyLeave lets the client settle between leaving and closing. Close
// alone would end its fetch session on the old connection or on a new one,
// whichever the scheduler favours.
func transparencyLeave(cl *kgo.Client) {
	cl.AllowRebalance()
	cl.LeaveGroup()
	synctest.Wait()
	cl.Close()
}

// poll takes what is buffered, without waiting.
func (r *transparencyRun) poll(name string, poll func(context.Context) kgo.Fetches) []*kgo.Record {
	fetches := poll(nil)
	require.NoError(r.t, fetches.Err())
	records := fetches.Records()
	for _, record := range records {
		r.note(fmt.Sprintf("polled %s %d %s", name, record.Offset, record.Value))
	}
	r.polled[name] += len(records)
	return records
}

// wait ends a step after d. The durations in the script are odd so that none of
// its actions falls on the same instant as one of the client's timers.
func (r *transparencyRun) wait(step string, d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
	if r.watched && d >= time.Second { // after every moment too would be slow
		r.requireObservedWithoutSecrets()
	}
	r.endStep(step)
}

// committed returns -1 if the group has no commit.
func (r *transparencyRun) committed() int64 {
	if commit, ok := r.kit.Kfake().GroupInfo("billing").Commits["orders"][0]; ok {
		return commit.Offset
	}
	return -1
}

// runScript has a producer write, and a first member read. A second member joins, and
// takes over when the first leaves with one batch done and another in hand. It
// returns the group's commit after each of them has left.
func (r *transparencyRun) runScript(mode transparencyMode) (commits [2]int64) {
	const moment, while = 37 * time.Millisecond, 11*time.Second + 311*time.Millisecond

	producer := r.newClient("producer", r.transport.producer...)
	produce := func(step string) {
		r.produce(producer, "orders")
		r.wait(step, moment)
	}
	transparencySteadyMetadata(producer)
	produce("first batch")
	first := mode.join(r, "first")
	r.wait("first joins", 1013*time.Millisecond)
	first.work()
	r.wait("first works and idles", 2*while)

	second := mode.join(r, "second")
	r.wait("second joins", while)
	first.allowRebalance()
	r.wait("rebalance allowed", while)

	produce("second batch")
	first.work()
	r.wait("second batch polled", moment)
	produce("third batch")
	first.work()
	r.wait("third batch polled", moment)
	first.leave()
	r.wait("first leaves", moment)
	commits[0] = r.committed()

	r.wait("second takes over", while)
	produce("fourth batch")
	for _, step := range []string{"second polls", "second polls again", "second polls for nothing"} {
		second.work()
		r.wait(step, moment)
	}
	second.leave()
	producer.Close()
	r.wait("all leave", while)
	commits[1] = r.committed()
	return commits
}

func (r *transparencyRun) requireObservedWithoutSecrets() {
	report := r.kit.Monitor.Report()
	for _, client := range report.Clients {
		require.Empty(r.t, client.Gaps, client.Name)
	}
	var collected metricdata.ResourceMetrics
	require.NoError(r.t, r.kit.Reader.Collect(r.t.Context(), &collected))

	for _, text := range []string{transcriptJSON(report), transcriptJSON(collected.ScopeMetrics)} {
		if len(report.Clients) > 0 {
			require.Contains(r.t, text, `"producer"`, "names and attributes are there to be searched")
		}
		require.NotContains(r.t, text, transparencySecret)
		require.NotContains(r.t, text, base64.StdEncoding.EncodeToString([]byte(transparencySecret)))
	}
}

func (r *transparencyRun) requireExactCounts() {
	for metric, counts := range map[string]map[string]int{
		"messaging.client.sent.messages": r.sent, "messaging.client.consumed.messages": r.polled,
	} {
		total := 0
		for client, n := range counts {
			r.kit.RequireMetric(metric, float64(n), attribute.String("kmon.client.name", client))
			total += n
		}
		require.Positive(r.t, total)
		r.kit.RequireMetric(metric, float64(total))
	}
}
