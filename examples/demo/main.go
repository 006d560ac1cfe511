// Demo runs a producer and a consumer group that scales out. It then stages a fault,
// and shows the finding that kmon reports. Every figure that it prints is read back
// from the OpenTelemetry SDK.
//
//	go run ./examples/demo                          # an embedded cluster, for 20 s
//	go run ./examples/demo -fault dead-broker       # another fault, or none; -h lists them
//	go run ./examples/demo -duration 0              # until interrupted
//	go run ./examples/demo -brokers localhost:9092  # a real cluster
//	go run ./examples/demo -listen localhost:8080   # also serve the page and /metrics
//
// The fault lasts from 5 s to 13 s into the run. So that it is reported in time, the
// demo shortens the grace period (30 s by default) to 2 s. For poison-record it also
// shortens the stuck threshold (5 min by default) to 3 s.
//
// On a real cluster it stages no fault. It makes two topics and a group, all
// named kmon-demo-*, and removes them at the end.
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
)

const (
	exitOK = iota
	exitFailed
	exitUsage
)

func main() {
	// `demo | head` must get a write error and clean up, not die on the spot.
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
	if err := runDemo(ctx, cfg, newScreen(stdout)); err != nil {
		fmt.Fprintln(stderr, "demo:", printable(err.Error()))
		return exitFailed
	}
	return exitOK
}
