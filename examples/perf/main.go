// Perf is a load test. It produces records and reads them back through a Monitor,
// prints rates and latencies, and ends with tuning advice.
//
//	go run ./examples/perf                          # on an embedded fake cluster
//	go run ./examples/perf -brokers localhost:9092  # on a topic of its own
//	go run ./examples/perf -rate 2000 -linger 50ms -goal latency
//	go run ./examples/perf -acks 1 -compression none -record-size 4096
//
// # The load
//
// It stops sending after -records or -duration, whichever comes first: 200,000 records
// of 500 bytes or 10 s by default. It then waits up to -timeout for the rest to be
// acknowledged and read. The first record that fails ends the sending too.
//
// Without -rate it sends as fast as the producer takes records. That finds the
// throughput, but the latencies are then mostly time spent in queues, so set a rate to
// measure latency. The producer buffers at most 64 MiB.
//
// -linger, -acks, -compression, -batch-bytes and the -fetch flags set the client
// options that they are named for, and default to franz-go's. Acks other than all turn
// idempotence off. Values are random bytes, but for a share of zeros set by
// -compressible. Records have no key, unless -keys says how many to cycle through.
//
// # The cluster and the topic
//
// Without -brokers or -command-config it runs on a fake cluster in this process, whose
// figures say nothing of Kafka, and which takes at most 1 GiB. KAFKA_BROKERS is not read,
// so that a real cluster is never loaded by accident. docs/tools.md describes
// -command-config and the TLS and SASL flags. Only the connection's settings are taken
// from that file, and not those of a producer or a consumer.
//
// It creates a topic named kmon-perf- and a random suffix, with -partitions and
// -replicas, and deletes it at the end, even after a failure or an interrupt. Given
// -topic, it creates and deletes nothing: its records stay there, so name one that no
// application reads. It reads from that topic's end, ignores others' records and joins
// no group.
//
// # The figures
//
// A progress line covers the time since the one before. The summary covers the run,
// from the first send to the last acknowledgement or read. A MB is 1,000,000 bytes of
// values, before compression.
//
// "ack" is the time from handing a record to the producer until it is acknowledged or,
// with -acks 0, written. "RTT" is the time until the consumer has it. Percentiles are
// at most 2% too high. A record that is read twice counts once.
//
// # Advice
//
// It ends with any active findings, and with [example.com/kmon/kmon.Monitor.Advise]
// for -goal: throughput, latency, durability or availability, or by default all of
// them. A cluster view is attached, so the topic's settings count where they can be read.
//
// # Exit status
//
// It is 2 for bad flags. It is 1 if the cluster gives no answer within -timeout, 12 s
// by default, if a record failed or was not read back, if the topic could not be
// created or deleted, or after an interrupt. Otherwise it is 0, whatever the advice.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/examples/internal/plural"
	"example.com/kmon/examples/internal/terminal"
	"example.com/kmon/kmon"
	"example.com/kmon/kmon/kmontest"
)

const (
	exitOK = iota
	exitFailed
	exitUsage
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second interrupt ends the process at once
	// A closed pipe, as from `| head`, must not end the process before the topic is deleted.
	signal.Ignore(syscall.SIGPIPE)
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// A printer prints one line, which may hold a broker's text.
type printer func(line string)

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (exitCode int) {
	cfg, err := parseFlags(args, stderr)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return exitOK
	case err != nil:
		return exitUsage
	}
	printerTo := func(out io.Writer) printer {
		return func(line string) { fmt.Fprintln(out, terminal.Escape(cfg.connection.Redact(line))) }
	}
	printError := func(err error) {
		if err != nil {
			printerTo(stderr)("perf: " + err.Error())
			exitCode = exitFailed
		}
	}
	say := printerTo(stdout)

	if cfg.embedded {
		fake, err := kmontest.NewCluster()
		if err != nil {
			printError(err)
			return exitCode
		}
		defer fake.Close()
		cfg.clientOpts = fake.ClientOptions()
		say("Without -brokers this runs on a fake cluster, whose figures say nothing about Kafka's performance.")
	}
	admin, err := dialAdmin(ctx, cfg)
	if err != nil {
		printError(err)
		return exitCode
	}
	defer admin.close()

	topic, err := admin.prepareTopic(ctx)
	if err == nil {
		err = measure(ctx, cfg, topic, say)
	}
	printError(err)
	printError(admin.deleteOwnTopic(context.WithoutCancel(ctx)))
	return exitCode
}

// measure prints the summary and the advice even if the load fails, since they may say why.
func measure(ctx context.Context, cfg config, topic target, say printer) error {
	monitor, err := kmon.New(kmon.WithLogger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return err
	}
	defer monitor.Close()
	producer, err := monitor.NewClient(slices.Concat(cfg.clientOpts, cfg.producerOpts(), []kgo.Opt{
		kmon.ClientName("producer"), kgo.DefaultProduceTopic(topic.name),
	})...)
	if err != nil {
		return err
	}
	defer producer.Close()
	consumer, err := monitor.NewClient(slices.Concat(cfg.clientOpts, cfg.consumerOpts(), []kgo.Opt{
		kmon.ClientName("consumer"), kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic.name: topic.ends}),
	})...)
	if err != nil {
		return err
	}
	defer consumer.Close()

	say(fmt.Sprintf("Sending up to %s of %d bytes, for up to %v, to the %s of %s.",
		plural.Count(cfg.records, "record"), cfg.recordSize, cfg.duration, plural.Count(len(topic.ends), "partition"), topic.name))
	total, failure := runLoad(ctx, cfg, producer, consumer, say)
	printSummary(say, total, cfg.recordSize)
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	advise(ctx, cfg, monitor, topic.name, say)
	return failure
}
