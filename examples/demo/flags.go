package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/netip"
	"strings"
	"time"
)

type config struct {
	duration time.Duration  // 0 runs until interrupted
	brokers  []string       // none means the embedded cluster
	fault    *fault         // nil for none
	listen   netip.AddrPort // the zero value serves nothing
}

// parseFlags explains any error on stderr, with the usage.
func parseFlags(args []string, stderr io.Writer) (config, error) {
	var cfg config
	flags := flag.NewFlagSet("demo", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.DurationVar(&cfg.duration, "duration", 20*time.Second, "how long to run, or 0 to run until interrupted")
	flags.Func("brokers", "the seed brokers of a real cluster, as `host:port,...` (default: an embedded cluster)", func(list string) error {
		cfg.brokers = strings.Fields(strings.ReplaceAll(list, ",", " "))
		if len(cfg.brokers) == 0 {
			return errors.New("the list is empty")
		}
		return nil
	})
	flags.Func("listen", "serve kmon's page and /metrics at this loopback `host:port`; port 0 picks a free one", func(address string) (err error) {
		cfg.listen, err = parseLoopback(address)
		return err
	})
	faultName := defaultFault
	faultGiven := false
	flags.Func("fault", "the `name` of a fault to stage on the embedded cluster (default "+defaultFault+"):\n"+faultNames(), func(name string) error {
		faultName = name
		faultGiven = true
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return config{}, err
	}

	var err error
	switch {
	case flags.NArg() > 0:
		err = fmt.Errorf("unexpected argument %q; quote a broker list that has spaces", flags.Arg(0))
	case cfg.duration < 0:
		err = fmt.Errorf("-duration %v is negative; 0 runs until interrupted", cfg.duration)
	case len(cfg.brokers) > 0 && faultGiven:
		err = errors.New("-fault cannot go with -brokers: faults are staged only on the embedded cluster")
	case len(cfg.brokers) == 0:
		cfg.fault, err = findFault(faultName)
	}
	if err != nil {
		fmt.Fprintln(stderr, err)
		flags.Usage()
	}
	return cfg, err
}
