package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/health"
)

const (
	// memberVariable makes the test binary run a member of that name, in place of the tests.
	memberVariable  = "KMON_TEST_POOL_MEMBER"
	journalVariable = "KMON_TEST_POOL_JOURNAL"
	// waitTimeout is used up only by a failing test.
	waitTimeout = 3 * time.Minute
)

// A kafkaGroup is a topic and a group on Apache Kafka, whose members are processes.
type kafkaGroup struct {
	t      testing.TB
	cfg    config
	client *kgo.Client
	// journalFile is appended to by all members, which puts their events in one order.
	journalFile string
	produced    []*kgo.Record
}

func newKafkaGroup(t testing.TB) *kafkaGroup {
	brokers := os.Getenv("KMON_TEST_BROKERS")
	if brokers == "" {
		t.Skip("KMON_TEST_BROKERS is not set; `.ci/kafka start` prints a value for it")
	}
	name := "pool-" + rand.Text()[:8]
	cfg, err := parseFlags([]string{"-brokers", brokers, "-topic", name, "-group", name})
	require.NoError(t, err)
	client, err := kgo.NewClient(kgo.SeedBrokers(cfg.brokers...), kgo.DefaultProduceTopic(name), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(250*time.Millisecond), kgo.UnknownTopicRetries(-1), kgo.ProducerBatchMaxBytes(16<<10))
	require.NoError(t, err)
	t.Cleanup(client.Close)

	admin := kadm.NewClient(client)
	_, err = admin.CreateTopic(t.Context(), partitionCount, -1, nil, name)
	require.NoError(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), waitTimeout)
		defer cancel()
		// The group's offsets go with the topic, and Kafka then removes the empty group.
		_, err := admin.DeleteTopic(ctx, name)
		assert.NoError(t, err)
	})
	g := &kafkaGroup{t: t, cfg: cfg, client: client, journalFile: filepath.Join(t.TempDir(), "journal")}
	require.NoError(t, os.WriteFile(g.journalFile, nil, 0o600))
	return g
}

func (g *kafkaGroup) produce(records []*kgo.Record) {
	ctx, cancel := context.WithTimeout(g.t.Context(), waitTimeout)
	defer cancel()
	require.NoError(g.t, g.client.ProduceSync(ctx, records...).FirstErr())
	g.produced = append(g.produced, records...)
}

func appendEvent(path string, e event) {
	file, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	if err := json.NewEncoder(file).Encode(e); err != nil {
		panic(err)
	}
}

// runMemberProcess returns an exit code, which is not 0 if kmon has raised a warning.
func runMemberProcess(name string) (code int) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	// The member must not outlive a test binary that has crashed.
	ctx, cancel := context.WithTimeout(ctx, 2*waitTimeout)
	defer cancel()
	cfg, err := parseFlags(os.Args[1:])
	if err != nil {
		panic(err)
	}
	monitor, err := kmon.New()
	if err != nil {
		panic(err)
	}
	defer monitor.Close()
	monitor.Subscribe(func(change health.Change) {
		if change.Finding.Severity > health.Info {
			slog.Error("kmon raised an alarm", "finding", change.Finding)
			os.Exit(1)
		}
	})

	note := func(e event) { appendEvent(os.Getenv(journalVariable), e) }
	err = consume(ctx, cfg, monitor, noting(name, note, work),
		kgo.ClientID(name), kgo.SessionTimeout(6*time.Second), kgo.HeartbeatInterval(500*time.Millisecond), kgo.AutoCommitInterval(time.Second))
	if err != nil {
		slog.Error("the member failed", "error", err)
		return 1
	}
	return 0
}

type process struct {
	name string
	cmd  *exec.Cmd
}

// join returns once the new member is at work.
func (g *kafkaGroup) join(name string) process {
	cmd := exec.CommandContext(g.t.Context(), os.Args[0],
		"-brokers", strings.Join(g.cfg.brokers, ","), "-topic", g.cfg.topic, "-group", g.cfg.group, "-workers", "20")
	cmd.Env = append(os.Environ(), memberVariable+"="+name, journalVariable+"="+g.journalFile)
	cmd.Stderr = g.t.Output()
	require.NoError(g.t, cmd.Start())
	g.t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it, if it still ran
	p := process{name, cmd}
	g.awaitBusy(p)
	return p
}

// awaitBusy waits until a member has finished some more records. It adds records whenever the group is running out.
func (g *kafkaGroup) awaitBusy(p process) {
	before := len(g.journal(g.t).by(p.name).of(finished))
	pace := time.NewTicker(200 * time.Millisecond)
	defer pace.Stop()
	for deadline := time.Now().Add(waitTimeout); ; <-pace.C {
		done := g.journal(g.t).of(finished)
		if len(done.by(p.name)) >= before+100 {
			return
		}
		require.True(g.t, time.Now().Before(deadline), "waiting until %s works", p.name)
		if len(g.produced)-len(done) < 2000 {
			g.produce(randomOrders(uint64(len(g.produced)), 1000))
		}
	}
}

func (g *kafkaGroup) kill(p process) {
	require.NoError(g.t, p.cmd.Process.Kill())
	require.EqualError(g.t, p.cmd.Wait(), "signal: killed")
	appendEvent(g.journalFile, event{Kind: killed, Member: p.name})
}

func (g *kafkaGroup) shutDown(p process) {
	require.NoError(g.t, p.cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(g.t, p.cmd.Wait())
}

func (g *kafkaGroup) journal(t require.TestingT) (events journal) {
	content, err := os.ReadFile(g.journalFile)
	require.NoError(t, err)
	for line := range bytes.Lines(content) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // a member is writing it
		}
		var e event
		require.NoError(t, json.Unmarshal(line, &e))
		events = append(events, e)
	}
	return events
}

func (g *kafkaGroup) awaitAllCommitted() {
	require.EventuallyWithT(g.t, func(t *assert.CollectT) {
		require.Equal(t, endOffsets(g.produced), committedOffsets(t, g.client, g.cfg))
	}, waitTimeout, 200*time.Millisecond)
}

func (g *kafkaGroup) memberNames() (names []string) {
	groups, err := kadm.NewClient(g.client).DescribeGroups(g.t.Context(), g.cfg.group)
	require.NoError(g.t, err)
	for _, member := range groups[g.cfg.group].Members {
		names = append(names, member.ClientID)
	}
	return names
}
