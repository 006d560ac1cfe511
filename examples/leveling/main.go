// Leveling sends a peak of traffic to one topic and lets two groups of equal size
// read it, one under cooperative-sticky and one under assign/level. It shows both
// backlogs until they have drained, which takes about six minutes.
//
//	go run ./examples/leveling                          # an embedded cluster
//	go run ./examples/leveling -brokers localhost:9092  # a real one
//	go run ./examples/leveling -chart backlog.svg       # also draw the run
//
// Members work by sleeping, so it needs little CPU. On a real cluster it makes a
// topic and two groups, all named kmon-leveling-*, and removes them at the end.
//
// consume.go has the part to copy into a service.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

const (
	exitOK = iota
	exitFailed
	exitUsage
)

type config struct {
	brokers    []string // none means the embedded cluster
	members    int      // in each group
	partitions int
	peak       time.Duration
	chart      string // empty draws none
}

func main() {
	// `leveling | head` must get a write error and clean up, not die on the spot.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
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
	if err := compare(ctx, cfg, stdout); err != nil && ctx.Err() == nil {
		fmt.Fprintln(stderr, "leveling:", err)
		return exitFailed
	}
	return exitOK
}

func parseFlags(args []string, stderr io.Writer) (cfg config, err error) {
	flags := flag.NewFlagSet("leveling", flag.ContinueOnError)
	flags.SetOutput(stderr)
	brokers := flags.String("brokers", "", "the seed brokers of a real cluster, separated by commas (default: an embedded cluster)")
	flags.IntVar(&cfg.members, "members", 20, "how many members each group has")
	flags.IntVar(&cfg.partitions, "partitions", 26, "how many partitions the topic has")
	flags.DurationVar(&cfg.peak, "peak", 2*time.Minute, "how long the peak lasts")
	flags.StringVar(&cfg.chart, "chart", "", "an SVG `file` in which to draw the backlogs")
	if err := flags.Parse(args); err != nil {
		return cfg, err
	}
	cfg.brokers = strings.Fields(strings.ReplaceAll(*brokers, ",", " "))

	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case cfg.members < 1 || cfg.members > 200:
		err = errors.New("-members must be from 1 to 200")
	case cfg.partitions < cfg.members || cfg.partitions > 2000:
		err = errors.New("-partitions must be from -members to 2000: leveling cannot split a partition")
	case cfg.peak < 10*time.Second || cfg.peak > time.Hour:
		err = errors.New("-peak must be from 10s to 1h")
	}
	if err != nil {
		fmt.Fprintln(stderr, "leveling:", err)
	}
	return cfg, err
}
