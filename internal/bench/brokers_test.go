//go:build unix

// Package bench_test measures what kmon costs, beside its peers.
// docs/performance.md has the command and the figures.
package bench_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/test/workload"
)

const recordSize = 100

// fakeVariable holds a fake as JSON, and makes the test binary that broker.
const fakeVariable = "KMON_BENCH_BROKER"

// A fake is a kfake broker that stores nothing and always has records.
type fake struct {
	Partitions      int32
	RecordsPerBatch int // 0 for no records
	TLS             bool
}

// A broker is how a client reaches a topic.
type broker struct {
	topic string
	opts  []kgo.Opt
}

func TestMain(m *testing.M) {
	var f fake
	if json.Unmarshal([]byte(os.Getenv(fakeVariable)), &f) == nil {
		f.serve()
		return
	}
	os.Exit(m.Run())
}

// serve prints the broker's address, and runs until standard input closes.
func (f fake) serve() {
	opts := []kfake.Opt{kfake.NumBrokers(1), kfake.SeedTopics(f.Partitions, "bench"), kfake.BlackholeProduce()}
	if f.RecordsPerBatch > 0 {
		opts = append(opts, kfake.SyntheticFetch(kfake.SyntheticBatch{Records: f.RecordsPerBatch, RecordBytes: recordSize}))
	}
	if server, _ := workload.TLS(); f.TLS {
		opts = append(opts, kfake.TLS(server))
	}
	cluster, err := kfake.NewCluster(opts...)
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	fmt.Println(cluster.ListenAddrs()[0])
	_, _ = io.Copy(io.Discard, os.Stdin)
}

// start runs the broker in another process, so that its work is not counted.
func (f fake) start(t testing.TB) broker {
	self, err := os.Executable()
	require.NoError(t, err)
	settings, err := json.Marshal(f)
	require.NoError(t, err)
	cmd := exec.Command(self)
	cmd.Env = append(os.Environ(), fakeVariable+"="+string(settings))
	cmd.Stderr = os.Stderr
	in, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		in.Close()
		require.NoError(t, cmd.Wait())
	})
	address, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)

	b := broker{topic: "bench", opts: []kgo.Opt{kgo.SeedBrokers(strings.TrimSpace(address))}}
	if _, client := workload.TLS(); f.TLS {
		b.opts = append(b.opts, kgo.DialTLSConfig(client))
	}
	return b
}

// startOnKafka makes a topic like the fake's on a real cluster. The first
// partition holds storedRecords.
func (f fake) startOnKafka(t testing.TB) broker {
	seeds := os.Getenv("KMON_TEST_BROKERS")
	if seeds == "" {
		t.Skip("set KMON_TEST_BROKERS to run on Apache Kafka")
	}
	b := broker{topic: "bench-" + rand.Text(), opts: []kgo.Opt{kgo.SeedBrokers(strings.Split(seeds, ",")...)}}
	cl, err := kgo.NewClient(b.opts[0], workload.Manual(), kgo.ManualFlushing(), kgo.ProducerBatchCompression(kgo.NoCompression()))
	require.NoError(t, err)
	t.Cleanup(cl.Close)
	admin := kadm.NewClient(cl)
	_, err = admin.CreateTopic(t.Context(), f.Partitions, 1, nil, b.topic)
	require.NoError(t, err)
	t.Cleanup(func() {
		_, err := admin.DeleteTopic(context.WithoutCancel(t.Context()), b.topic)
		require.NoError(t, err)
	})
	if f.RecordsPerBatch > 0 {
		for range storedRecords / f.RecordsPerBatch {
			produce(f.RecordsPerBatch)(t, cl, b.topic)
		}
	}
	return b
}
