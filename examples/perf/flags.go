package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/examples/internal/connect"
	"example.com/kmon/kmon/health"
)

const (
	maxBufferedBytes = 64 << 20
	maxRecordSize    = maxBufferedBytes / 2
	maxEmbeddedBytes = 1 << 30
	maxPartitions    = 10_000
	shortestProgress = 10 * time.Millisecond
)

type config struct {
	connection connect.Settings
	embedded   bool
	clientOpts []kgo.Opt

	topic      string // empty creates a topic for the run
	partitions int
	replicas   int // 0 uses the brokers' default.replication.factor

	records      int
	recordSize   int
	rate         int // records a second; 0 is unlimited
	keys         int // 0 sends records with no key
	compressible float64
	duration     time.Duration
	progress     time.Duration
	timeout      time.Duration
	goal         health.Goal // empty for all

	acks        kgo.Acks
	compression kgo.CompressionCodec
	linger      time.Duration
	batchBytes  int

	fetchMaxWait        time.Duration
	fetchMinBytes       int
	fetchPartitionBytes int
}

// parseFlags explains any error on stderr.
func parseFlags(args []string, stderr io.Writer) (config, error) {
	cfg := config{acks: kgo.AllISRAcks(), compression: kgo.SnappyCompression()}
	flags := flag.NewFlagSet("perf", flag.ContinueOnError)
	flags.SetOutput(stderr)
	cfg.addFlags(flags)
	if err := flags.Parse(args); err != nil {
		return config{}, err
	}
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	cfg.embedded = !cfg.connection.NamesCluster()

	err := cfg.check()
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q; quote a broker list that has spaces", flags.Arg(0))
	case given["topic"] && (given["partitions"] || given["replicas"]):
		err = errors.New("-partitions and -replicas are for a topic that perf creates, not for -topic")
	case err == nil && !cfg.embedded:
		cfg.clientOpts, err = cfg.connection.Options("perf")
	}
	if err != nil {
		fmt.Fprintf(stderr, "perf: %v\n-h lists the flags.\n", err)
	}
	return cfg, err
}

func (cfg *config) addFlags(flags *flag.FlagSet) {
	cfg.connection.AddFlags(flags, "an embedded fake cluster")
	flags.Func("topic", "the `name` of an existing topic to write to (default: create one, and delete it)", func(name string) error {
		cfg.topic = name
		return connect.CheckTopic(name)
	})
	flags.IntVar(&cfg.partitions, "partitions", 6, "how many partitions the topic that perf creates has")
	flags.IntVar(&cfg.replicas, "replicas", 0, "the replication factor of the topic that perf creates (default: the brokers' default)")

	flags.IntVar(&cfg.records, "records", 200_000, "send at most this many records")
	flags.DurationVar(&cfg.duration, "duration", 10*time.Second, "send for at most this long")
	flags.IntVar(&cfg.recordSize, "record-size", 500, "the size of a record's value, in `bytes`")
	flags.IntVar(&cfg.rate, "rate", 0, "how many `records` to send a second (default: as many as the producer takes)")
	flags.IntVar(&cfg.keys, "keys", 0, "how many different keys to use (default: no key)")
	flags.Float64Var(&cfg.compressible, "compressible", 0.5, "the `share` of a value that is zeros, from 0 to 1")
	flags.DurationVar(&cfg.progress, "progress", time.Second, "time between progress lines")
	flags.DurationVar(&cfg.timeout, "timeout", 12*time.Second, "how long to wait for the cluster, at each step before and after sending")
	flags.TextVar(&cfg.goal, "goal", health.Goal(""), "the `goal` of the advice: throughput, latency, durability or availability (default: all)")

	choiceFlag(flags, &cfg.acks, "acks", "all, 1 or 0", "all", map[string]kgo.Acks{
		"all": kgo.AllISRAcks(), "-1": kgo.AllISRAcks(), "1": kgo.LeaderAck(), "0": kgo.NoAck(),
	})
	choiceFlag(flags, &cfg.compression, "compression", "none, gzip, snappy, lz4 or zstd", "snappy", map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	})
	flags.DurationVar(&cfg.linger, "linger", 10*time.Millisecond, "how long the producer waits for a batch to fill (kgo.ProducerLinger)")
	flags.IntVar(&cfg.batchBytes, "batch-bytes", 1_000_012, "the most `bytes` in a batch (kgo.ProducerBatchMaxBytes)")
	flags.IntVar(&cfg.fetchMinBytes, "fetch-min-bytes", 1, "how many `bytes` the broker waits for before it responds to a fetch (kgo.FetchMinBytes)")
	flags.IntVar(&cfg.fetchPartitionBytes, "fetch-partition-bytes", 1<<20, "the most `bytes` to fetch from a partition at once (kgo.FetchMaxPartitionBytes)")
	flags.DurationVar(&cfg.fetchMaxWait, "fetch-max-wait", 5*time.Second, "how long the broker may wait for -fetch-min-bytes (kgo.FetchMaxWait)")
}

func choiceFlag[T any](flags *flag.FlagSet, value *T, name, listed, byDefault string, choices map[string]T) {
	flags.Func(name, listed+" (default "+byDefault+")", func(text string) error {
		chosen, ok := choices[text]
		if !ok {
			return errors.New("it is not " + listed)
		}
		*value = chosen
		return nil
	})
}

func (cfg *config) check() error {
	for _, err := range []error{
		checkRange("partitions", cfg.partitions, 1, maxPartitions),
		checkRange("replicas", cfg.replicas, 0, math.MaxInt16),
		checkRange("records", cfg.records, 1, math.MaxInt32),
		checkRange("record-size", cfg.recordSize, headerSize, maxRecordSize),
		checkRange("rate", cfg.rate, 0, math.MaxInt32),
		checkRange("keys", cfg.keys, 0, math.MaxInt32),
		checkRange("compressible", cfg.compressible, 0, 1),
		checkRange("duration", cfg.duration, time.Millisecond, 24*time.Hour),
		checkRange("progress", cfg.progress, shortestProgress, 24*time.Hour),
		checkRange("timeout", cfg.timeout, time.Millisecond, time.Hour),
		checkRange("linger", cfg.linger, 0, time.Minute),
		checkRange("batch-bytes", cfg.batchBytes, 512, maxBufferedBytes),
		checkRange("fetch-min-bytes", cfg.fetchMinBytes, 1, math.MaxInt32),
		checkRange("fetch-partition-bytes", cfg.fetchPartitionBytes, 1, math.MaxInt32),
		checkRange("fetch-max-wait", cfg.fetchMaxWait, 10*time.Millisecond, time.Hour),
	} {
		if err != nil {
			return err
		}
	}
	switch {
	case cfg.embedded && (cfg.topic != "" || cfg.connection.Secured()):
		return errors.New("-topic and the TLS and SASL flags need -brokers or -command-config")
	case cfg.embedded && cfg.records > maxEmbeddedBytes/cfg.recordSize:
		return fmt.Errorf("the fake cluster keeps records in memory: give -brokers, or at most -records %d of this size", maxEmbeddedBytes/cfg.recordSize)
	}
	return nil
}

func checkRange[N int | float64 | time.Duration](name string, value, least, most N) error {
	if least <= value && value <= most {
		return nil
	}
	return fmt.Errorf("-%s %v is not from %v to %v", name, value, least, most)
}

func (cfg *config) producerOpts() []kgo.Opt {
	opts := []kgo.Opt{
		kgo.RequiredAcks(cfg.acks), kgo.ProducerBatchCompression(cfg.compression), kgo.ProducerLinger(cfg.linger),
		kgo.ProducerBatchMaxBytes(int32(cfg.batchBytes)), kgo.MaxBufferedBytes(maxBufferedBytes),
	}
	if cfg.acks != kgo.AllISRAcks() {
		opts = append(opts, kgo.DisableIdempotentWrite())
	}
	return opts
}

func (cfg *config) consumerOpts() []kgo.Opt {
	return []kgo.Opt{
		kgo.FetchMinBytes(int32(cfg.fetchMinBytes)), kgo.FetchMaxPartitionBytes(int32(cfg.fetchPartitionBytes)),
		kgo.FetchMaxWait(cfg.fetchMaxWait),
	}
}
