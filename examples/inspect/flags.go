package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"regexp"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/lag"
)

const (
	// defaultTimeout leaves room for one request to a silent broker, which gets 10 s.
	defaultTimeout = 12 * time.Second
	shortestEvery  = 100 * time.Millisecond
)

type config struct {
	connection
	clientOpts []kgo.Opt
	groups     []lag.WatcherOption // none means every group
	json       bool
	every      time.Duration // 0 looks once
	timeout    time.Duration
}

// parseFlags explains any error on stderr.
func parseFlags(args []string, stderr io.Writer) (config, error) {
	var cfg config
	flags := flag.NewFlagSet("inspect", flag.ContinueOnError)
	flags.SetOutput(stderr)
	cfg.addFlags(flags)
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
	flags.BoolVar(&cfg.json, "json", false, "print a JSON object for each look, instead of tables")
	flags.DurationVar(&cfg.every, "every", 0, "look again this often, until interrupted (default: look once)")
	flags.DurationVar(&cfg.timeout, "timeout", defaultTimeout, "how long one look may take")
	if err := flags.Parse(args); err != nil {
		return config{}, err
	}

	var err error
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q; quote a broker list that has spaces", flags.Arg(0))
	case cfg.every != 0 && cfg.every < shortestEvery:
		err = fmt.Errorf("-every %v is less than %v", cfg.every, shortestEvery)
	case cfg.timeout <= 0:
		err = fmt.Errorf("-timeout %v is not positive", cfg.timeout)
	default:
		cfg.clientOpts, err = cfg.options()
	}
	if err != nil {
		fmt.Fprintf(stderr, "inspect: %v\n-h lists the flags.\n", err)
	}
	return cfg, err
}
