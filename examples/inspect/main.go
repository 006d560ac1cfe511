// Inspect prints a cluster's brokers, topics and consumer groups. It only reads,
// unless -canary names a topic to write to.
//
//	go run ./examples/inspect -brokers localhost:9092   # everything, once
//	go run ./examples/inspect -group orders -group mail # these groups
//	go run ./examples/inspect -group-pattern '^billing' # names and patterns add up
//	go run ./examples/inspect -every 15s                # until interrupted
//	go run ./examples/inspect -canary probes            # time each broker too
//	go run ./examples/inspect -json | jq .cluster.under_replicated
//
// Without -brokers, the seeds come from KAFKA_BROKERS.
//
// # The cluster and its topics
//
// The cluster's tables give its totals, its brokers, and any request that the cluster
// refused or failed. A value that depends on such a request is shown as a question mark,
// and the rest is still shown. A broker that is "unlisted" has replicas but is missing
// from the metadata, because it is shut down or fenced.
//
//   - PREFERRED is the share of partitions that are led by their first replica.
//   - SPREAD is the share of brokers that have a replica.
//   - LEADER-SKEW and REPLICA-SKEW are the shares of brokers that have more than an even
//     share, rounded up, of the leaders or of the replicas.
//   - SIZE-SKEW and RATE-SKEW are the greatest value over the mean, so 1 is even. For a
//     topic they compare its partitions, and in the totals they compare brokers.
//
// WRITES/S and RATE-SKEW need two samples, so use -every for them.
//
// # The groups
//
// These tables are like those of Kafka's consumer-groups tool, with time lag and
// status added. The first has a line for each group, and the second for each
// partition that is assigned or has a commit.
//
// A question mark is a value that is not known, and the status says why. A dash is
// one that does not exist, such as the owner of a partition that has none, or the
// lag of a share group. Text with spaces or unprintable characters is quoted.
//
// LAG differs from that of Kafka's tool where offsets cannot be read. It counts from
// the log start if there is no commit or the commit is below it, and it ends at an
// open transaction. TIME-LAG is how long the oldest unread record has waited.
//
// One sample cannot tell a group that is catching up from one that is stuck, so it
// may say "unknown (too_early)". The statuses stalled, falling behind and rewound need
// -every, and the first two need it to run for 5 min.
//
// # The canary
//
// -canary writes small records to every partition of a topic and reads them back, so
// name one that no application reads. -canary-create creates it if it is missing,
// and it is left in place. One sample takes about 10 probes of each stage.
//
// The first table has each broker's median latencies: to connect, for a request that
// does no work, for a produce with acks=1 and with acks=all, and until the record is
// read. The second estimates where a produce's time goes, from the differences
// between those. A broker that leads no partition of the topic is uncovered: it gets
// no records.
//
// # JSON
//
// With -json, each sample is one object on one line:
//
//   - "time"
//   - "cluster": the fields of a [example.com/kmon/kmon/cluster.Summary], such as
//     "under_replicated", with "name", "at", "controller", "quorum", "brokers" and "checks"
//   - "topics": a list of [example.com/kmon/kmon/cluster.Topic]
//   - "groups": a list of [example.com/kmon/lag.Group]
//   - "failure": why the groups are incomplete, if they are
//   - "canary", with -canary: a [example.com/kmon/kmon/canary.Snapshot]
//
// An unknown value is null or left out, never 0.
//
// # TLS and SASL
//
// -tls trusts the system's authorities, and -tls-ca those in a file. -tls-cert and
// -tls-key give a client certificate, and -tls-server-name the name to verify. Each
// of them turns TLS on.
//
// -sasl is plain, scram-sha-256, scram-sha-512 or oauthbearer. The user comes from
// -sasl-user or KAFKA_SASL_USER. Secrets come only from the environment, where the
// process list does not show them: KAFKA_SASL_PASSWORD, or KAFKA_SASL_TOKEN for
// oauthbearer.
//
//	go run ./examples/inspect -brokers kafka:9093 -tls -sasl scram-sha-512 -sasl-user ops
//
// It needs Describe on the groups and their topics, and Read on the topics to see
// the timestamps and markers in batch headers. Log sizes, the quorum and
// reassignments need Describe on the cluster, and topic settings DescribeConfigs. The
// canary needs Write and Read on its topic.
//
// # Exit status
//
// It is 2 for bad flags. It is 1 if the cluster gives no answer within -timeout, 12 s
// by default, or if a single sample is incomplete: it ran out of time, the metadata or
// some groups could not be read, or the canary could not run. What is known is still
// printed. Otherwise it is 0, whatever the cluster's health and whichever other checks
// it refused. With -every, failures after the first sample go to standard error, and it
// carries on.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"example.com/kmon/examples/internal/terminal"
)

const (
	exitOK = iota
	exitFailed
	exitUsage
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second interrupt ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (exitCode int) {
	cfg, err := parseFlags(args, stderr)
	switch {
	case errors.Is(err, flag.ErrHelp):
		return exitOK
	case err != nil:
		return exitUsage
	}
	printError := func(err error) { fmt.Fprintln(stderr, "inspect:", terminal.Escape(cfg.connection.Redact(err.Error()))) }
	if err := inspect(ctx, cfg, stdout, printError); err != nil {
		printError(err)
		return exitFailed
	}
	return exitOK
}

func inspect(ctx context.Context, cfg config, out io.Writer, printError func(error)) error {
	s, err := newSampler(cfg)
	if err != nil {
		return err
	}
	defer s.close()
	format := formatTables
	if cfg.json {
		format = formatJSON
	}

	once := cfg.every == 0
	for first := true; ; first = false {
		next := time.After(cfg.every)
		snap, failure := s.sample(ctx)
		switch {
		case ctx.Err() != nil && once:
			return errors.New("interrupted")
		case ctx.Err() != nil:
			return nil
		case first && errors.Is(failure, errNoAnswer):
			return failure
		}
		if err := format(out, snap); err != nil {
			return fmt.Errorf("printing: %w", err)
		}
		if once {
			return failure
		}
		if failure != nil {
			printError(failure)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-next:
		}
	}
}
