package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/examples/internal/connect"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/lag"
)

const (
	envBrokers = "KAFKA_BROKERS"

	defaultInterval  = 15 * time.Second
	shortestInterval = 100 * time.Millisecond
	longestInterval  = time.Hour
)

type config struct {
	connection connect.Settings
	listen     string
	interval   time.Duration

	canaryTopic  string // empty writes nothing
	createCanary bool

	clientOpts  []kgo.Opt
	watcherOpts []lag.WatcherOption
	viewOpts    []cluster.Option
	canaryOpts  []canary.Option
}

// parseFlags explains any error on stderr.
func parseFlags(args []string, stderr io.Writer) (*config, error) {
	cfg := &config{connection: connect.Settings{Brokers: os.Getenv(envBrokers)}}
	flags := flag.NewFlagSet("exporter", flag.ContinueOnError)
	cfg.addFlags(flags)
	flags.SetOutput(io.Discard) // the flag package would bury its error under the whole help

	err := flags.Parse(args)
	if errors.Is(err, flag.ErrHelp) {
		flags.SetOutput(stderr)
		flags.Usage()
		return nil, err
	}
	if err == nil {
		err = cfg.complete(flags.Args())
	}
	if err != nil {
		fmt.Fprintf(stderr, "exporter: %v\n-h lists the flags.\n", err)
		return nil, err
	}
	return cfg, nil
}

func (cfg *config) addFlags(flags *flag.FlagSet) {
	cfg.connection.AddFlags(flags, "$"+envBrokers)
	flags.StringVar(&cfg.listen, "listen", "localhost:9308", "the `host:port` of the metrics, the page and the probes; :9308 listens on every interface")
	flags.DurationVar(&cfg.interval, "interval", defaultInterval, "how often to sample the groups and the cluster")
	flags.Func("cluster-name", "the cluster's `name` in kmon's series and findings (default: the seed broker that sorts first)", cfg.nameCluster)
	flags.Func("max-time-lag", "how long a record may wait for its commit, as a `limit` for all groups (5m), for one (billing=1m)\n"+
		"or for those that match (/^etl-/=1h); may be repeated (default: no limit)", cfg.limitTimeLag)

	flags.Func("group-filter", "watch only the groups that match a `regexp`; may be repeated", withPattern(func(pattern *regexp.Regexp) {
		cfg.watcherOpts = append(cfg.watcherOpts, lag.WithGroupPattern(pattern))
	}))
	flags.Func("group-exclude", "leave out the groups that match a `regexp`; may be repeated", withPattern(func(pattern *regexp.Regexp) {
		cfg.watcherOpts = append(cfg.watcherOpts, lag.WithoutGroupPattern(pattern))
	}))
	flags.Func("topic-filter", "report only the topics that match a `regexp`; may be repeated", withPattern(func(pattern *regexp.Regexp) {
		cfg.watcherOpts = append(cfg.watcherOpts, lag.WithTopicPattern(pattern))
		cfg.viewOpts = append(cfg.viewOpts, cluster.WithTopicPattern(pattern))
	}))
	flags.Func("topic-exclude", "leave out the topics that match a `regexp`; may be repeated", withPattern(func(pattern *regexp.Regexp) {
		cfg.watcherOpts = append(cfg.watcherOpts, lag.WithoutTopicPattern(pattern))
		cfg.viewOpts = append(cfg.viewOpts, cluster.WithoutTopicPattern(pattern))
	}))

	flags.Func("canary", "measure each broker's latency by writing small records to this `topic` (default: write nothing)", func(topic string) error {
		cfg.canaryTopic = topic
		return connect.CheckTopic(topic)
	})
	flags.BoolVar(&cfg.createCanary, "canary-create", false, "create the canary's topic if it is missing")
}

func (cfg *config) nameCluster(name string) error {
	if name == "" {
		return errors.New("the name is empty")
	}
	cfg.watcherOpts = append(cfg.watcherOpts, lag.WithClusterName(name))
	cfg.viewOpts = append(cfg.viewOpts, cluster.WithClusterName(name))
	cfg.canaryOpts = append(cfg.canaryOpts, canary.WithClusterName(name))
	return nil
}

func withPattern(use func(*regexp.Regexp)) func(string) error {
	return func(text string) error {
		pattern, err := compilePattern(text)
		if err == nil {
			use(pattern)
		}
		return err
	}
}

// compilePattern refuses an empty one, which a template makes of a missing value. As an
// exclusion it would silence every alert.
func compilePattern(text string) (*regexp.Regexp, error) {
	if text == "" {
		return nil, errors.New("the regexp is empty, and would match every name")
	}
	return regexp.Compile(text)
}

// complete checks what no single flag can, and adds the remaining options.
func (cfg *config) complete(arguments []string) (err error) {
	switch {
	case len(arguments) > 0:
		return fmt.Errorf("unexpected argument %q; quote a value that has spaces", arguments[0])
	case !isHostPort(cfg.listen):
		return fmt.Errorf("-listen %q is not host:port or :port", cfg.listen)
	case cfg.interval < shortestInterval || cfg.interval > longestInterval:
		return fmt.Errorf("-interval %v is not between %v and %v", cfg.interval, shortestInterval, longestInterval)
	case cfg.createCanary && cfg.canaryTopic == "":
		return errors.New("-canary-create needs -canary")
	}
	cfg.watcherOpts = append(cfg.watcherOpts, lag.WithInterval(cfg.interval))
	cfg.viewOpts = append(cfg.viewOpts, cluster.WithInterval(cfg.interval))
	if cfg.createCanary {
		cfg.canaryOpts = append(cfg.canaryOpts, canary.WithTopicCreation())
	}
	cfg.clientOpts, err = cfg.connection.Options("kmon-exporter")
	return err
}

// isHostPort is false for an empty address, which net.Listen would take for every interface.
func isHostPort(address string) bool {
	_, port, err := net.SplitHostPort(address)
	if err != nil {
		return false
	}
	_, err = strconv.ParseUint(port, 10, 16)
	return err == nil
}
