package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/examples/internal/connect"
	"example.com/kmon/lag"
)

const (
	envBrokers = "KAFKA_BROKERS"

	// defaultTimeout leaves room for one request to a silent broker, which gets 10 s.
	defaultTimeout = 12 * time.Second
	shortestEvery  = 100 * time.Millisecond
)

type config struct {
	connection connect.Settings
	clientOpts []kgo.Opt
	groups     []lag.WatcherOption // none means every group
	json       bool
	every      time.Duration // 0 samples once
	timeout    time.Duration

	canaryTopic  string // empty writes nothing
	createCanary bool

	check      bool
	watch      time.Duration // how long -check may keep sampling
	maxTimeLag time.Duration // 0 sets no limit
}

// parseFlags explains any error on stderr.
func parseFlags(args []string, stderr io.Writer) (config, error) {
	cfg := config{connection: connect.Settings{Brokers: os.Getenv(envBrokers)}}
	flags := flag.NewFlagSet("inspect", flag.ContinueOnError)
	flags.SetOutput(stderr)
	cfg.connection.AddFlags(flags, "$"+envBrokers)
	flags.Func("group", "a group's `name`; may be repeated (default: every group)", func(name string) error {
		if name == "" {
			return errors.New("the name is empty")
		}
		cfg.groups = append(cfg.groups, lag.WithGroups(name))
		return nil
	})
	flags.Func("group-pattern", "a `regexp` that matches any part of a group's name; may be repeated", func(text string) error {
		pattern, err := regexp.Compile(text)
		cfg.groups = append(cfg.groups, lag.WithGroupPattern(pattern))
		return err
	})
	flags.Func("canary", "measure each broker's latency by writing small records to this `topic` (default: write nothing)", func(topic string) error {
		cfg.canaryTopic = topic
		return connect.CheckTopic(topic)
	})
	flags.BoolVar(&cfg.createCanary, "canary-create", false, "create the canary's topic if it is missing")
	flags.BoolVar(&cfg.json, "json", false, "print a JSON object for each sample, instead of tables")
	flags.DurationVar(&cfg.every, "every", 0, "take a new sample this often, until interrupted (default: take one)")
	flags.DurationVar(&cfg.timeout, "timeout", defaultTimeout, "how long one sample may take")
	flags.BoolVar(&cfg.check, "check", false, "end with a verdict, and exit with 3 for trouble or with 4 if health cannot be told")
	flags.DurationVar(&cfg.watch, "watch", defaultWatch, "how long -check may watch a group to see whether its commit moves")
	flags.DurationVar(&cfg.maxTimeLag, "max-time-lag", 0, "how long a record may wait for its commit; implies -check (default: 5m, unless the commit moves)")
	if err := flags.Parse(args); err != nil {
		return config{}, err
	}
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	cfg.check = cfg.check || given["max-time-lag"]

	var err error
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q; quote a broker list that has spaces", flags.Arg(0))
	case cfg.every != 0 && cfg.every < shortestEvery:
		err = fmt.Errorf("-every %v is less than %v", cfg.every, shortestEvery)
	case cfg.timeout <= 0:
		err = fmt.Errorf("-timeout %v is not positive", cfg.timeout)
	case cfg.createCanary && cfg.canaryTopic == "":
		err = errors.New("-canary-create needs -canary")
	case given["max-time-lag"] && cfg.maxTimeLag <= 0:
		err = fmt.Errorf("-max-time-lag %v is not positive", cfg.maxTimeLag)
	case cfg.check && cfg.every != 0:
		err = errors.New("-check and -max-time-lag are for a single run, not for -every")
	case given["watch"] && !cfg.check:
		err = errors.New("-watch needs -check")
	case cfg.watch < 0:
		err = fmt.Errorf("-watch %v is negative", cfg.watch)
	default:
		cfg.clientOpts, err = cfg.connection.Options("inspect")
	}
	if err != nil {
		fmt.Fprintf(stderr, "inspect: %v\n-h lists the flags.\n", err)
	}
	return cfg, err
}
