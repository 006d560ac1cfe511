// Inspect prints a cluster's brokers, topics and consumer groups. It only reads,
// unless -canary names a topic to write to.
//
//	go run ./examples/inspect -brokers localhost:9092   # everything, once
//	go run ./examples/inspect -group orders -group mail # these groups
//	go run ./examples/inspect -group-pattern '^billing' # names and patterns add up
//	go run ./examples/inspect -every 15s                # until interrupted
//	go run ./examples/inspect -canary probes            # time each broker too
//	go run ./examples/inspect -json | jq .cluster.under_replicated
//	go run ./examples/inspect -command-config client.properties -check
//
// Without -brokers or bootstrap.servers, the seeds come from KAFKA_BROKERS.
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
// says only how long the record has waited: "waiting for 11m0s (too_early)". -check
// watches whether the commit moves. The statuses stalled, falling behind and rewound
// need -every, and the first two need it to run for 5 min.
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
//   - "check", with -check: the "result", and a list of "reasons"
//
// An unknown value is null or left out, never 0.
//
// # Connecting, -check and the exit status
//
// docs/tools.md describes the TLS and SASL flags, -command-config, the ACLs that
// inspect needs, what -check counts as trouble, and each exit status.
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
	exitTrouble
	exitUndecided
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
	checked, err := inspect(ctx, cfg, stdout, printError)
	if err != nil {
		printError(err)
	}
	switch {
	case checked == trouble: // a broker that is down also leaves the sample incomplete
		return exitTrouble
	case err != nil:
		return exitFailed
	case checked == undecided:
		return exitUndecided
	default:
		return exitOK
	}
}

// inspect returns a result only if it has printed the verdict of -check.
func inspect(ctx context.Context, cfg config, out io.Writer, printError func(error)) (result, error) {
	s, err := newSampler(cfg)
	if err != nil {
		return "", err
	}
	defer s.close()
	format := formatTables
	if cfg.json {
		format = formatJSON
	}
	sample := s.sample
	if cfg.check {
		sample = func(ctx context.Context) (snapshot, error) { return s.check(ctx, cfg) }
	}

	once := cfg.every == 0
	for first := true; ; first = false {
		next := time.After(cfg.every)
		snap, failure := sample(ctx)
		switch {
		case ctx.Err() != nil && once:
			return "", errors.New("interrupted")
		case ctx.Err() != nil:
			return "", nil
		case first && errors.Is(failure, errNoAnswer):
			return "", failure
		}
		if err := format(out, snap); err != nil {
			return "", fmt.Errorf("printing: %w", err)
		}
		if snap.Check != nil {
			return snap.Check.Result, failure
		}
		if once {
			return "", failure
		}
		if failure != nil {
			printError(failure)
		}
		select {
		case <-ctx.Done():
			return "", nil
		case <-next:
		}
	}
}
