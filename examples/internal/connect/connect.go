// Package connect holds the flags with which the example tools reach a cluster.
// docs/tools.md is the manual.
package connect

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/examples/internal/clientconfig"
)

// Settings say how to reach a cluster. A flag wins over the file of -command-config, and that
// wins over a default.
type Settings struct {
	// Brokers is the value of -brokers. Set it before AddFlags to give a default. After
	// Options it holds the brokers in use, which may be the file's.
	Brokers string

	flags      *flag.FlagSet // nil before AddFlags
	configPath string

	useTLS     bool // -tls itself; the other TLS flags imply it
	caFile     string
	certFile   string
	keyFile    string
	serverName string

	mechanism string // -sasl itself
	user      string // -sasl-user itself

	sent credentials // set by Options
}

// AddFlags adds -brokers, -command-config and the TLS and SASL flags. The help gives
// defaultBrokers as what is used without the first two.
func (s *Settings) AddFlags(flags *flag.FlagSet, defaultBrokers string) {
	s.flags = flags
	flags.StringVar(&s.Brokers, "brokers", s.Brokers, "seed brokers as `host:port,...` (default: those of -command-config, or "+defaultBrokers+")")
	flags.StringVar(&s.configPath, "command-config", "", "a client.properties `file`, as Kafka's own tools take; flags win over it")
	flags.BoolVar(&s.useTLS, "tls", false, "connect with TLS; any other -tls flag implies it")
	flags.StringVar(&s.caFile, "tls-ca", "", "a PEM `file` of authorities to trust (default: the system's)")
	flags.StringVar(&s.certFile, "tls-cert", "", "a PEM `file` with a client certificate")
	flags.StringVar(&s.keyFile, "tls-key", "", "a PEM `file` with that certificate's key")
	flags.StringVar(&s.serverName, "tls-server-name", "", "the `name` to verify (default: each broker's host)")
	flags.StringVar(&s.mechanism, "sasl", "", "a SASL `mechanism`: "+mechanismNames+
		"\nThe secret comes from $"+EnvPassword+", or $"+EnvToken+" for oauthbearer")
	flags.StringVar(&s.user, "sasl-user", "", "the SASL user's `name` (default $"+EnvUser+")")
}

// NamesCluster reports whether -brokers or -command-config was given.
func (s *Settings) NamesCluster() bool { return s.isGiven("brokers") || s.isGiven("command-config") }

// Secured reports whether any TLS or SASL flag was given.
func (s *Settings) Secured() bool { return s.flagsWantTLS() || cmp.Or(s.mechanism, s.user) != "" }

func (s *Settings) isGiven(name string) bool {
	given := false
	if s.flags != nil {
		s.flags.Visit(func(f *flag.Flag) { given = given || f.Name == name })
	}
	return given
}

// Options checks the settings, and reads the files and the secret that they name. Its errors
// hold no secret.
func (s *Settings) Options(clientID string) ([]kgo.Opt, error) {
	file, err := s.readConfig()
	if err != nil {
		return nil, err
	}
	seeds, err := s.seeds(file)
	if err != nil {
		return nil, err
	}
	opts := []kgo.Opt{kgo.SeedBrokers(seeds...), kgo.ClientID(clientID)}
	if err := kgo.ValidateOpts(opts...); err != nil {
		return nil, fmt.Errorf("-brokers: %w", err)
	}
	protocol, err := s.protocol(file)
	if err != nil {
		return nil, err
	}
	if protocol.TLS {
		dial, err := s.tlsOption(file)
		if err != nil {
			return nil, err
		}
		opts = append(opts, dial)
	}
	if protocol.SASL {
		mechanism, err := s.saslMechanism(file)
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.SASL(mechanism))
	}
	return opts, nil
}

func (s *Settings) readConfig() (clientconfig.File, error) {
	if !s.isGiven("command-config") {
		return clientconfig.File{}, nil
	}
	file, err := clientconfig.Read(s.configPath)
	return file, inConfig(err)
}

// inConfig says that an error is about the file. It returns nil for nil.
func inConfig(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("-command-config: %w", err)
}

func (s *Settings) seeds(file clientconfig.File) ([]string, error) {
	if !s.isGiven("brokers") {
		seeds, err := file.Brokers()
		if err != nil {
			return nil, inConfig(err)
		}
		s.Brokers = cmp.Or(strings.Join(seeds, ","), s.Brokers)
	}
	seeds := strings.Fields(strings.ReplaceAll(s.Brokers, ",", " "))
	switch {
	case len(seeds) == 0:
		return nil, errors.New("no brokers: give -brokers host:port, or bootstrap.servers in -command-config")
	case strings.ContainsAny(s.Brokers, "/@"):
		// Not echoed, since a URL may hold a password.
		return nil, errors.New("-brokers takes host:port, not a URL")
	}
	return seeds, nil
}

// protocol lets the flags decide each layer by itself. With -tls=false or -sasl= they turn one off.
func (s *Settings) protocol(file clientconfig.File) (clientconfig.Protocol, error) {
	flagsDecideTLS := s.flagsWantTLS() || s.isGiven("tls")
	flagsDecideSASL := s.isGiven("sasl")
	protocol, err := file.Protocol()
	isOverridden := flagsDecideTLS && flagsDecideSASL
	if err != nil && !isOverridden {
		return protocol, inConfig(err)
	}
	if flagsDecideTLS {
		protocol.TLS = s.flagsWantTLS()
	}
	if flagsDecideSASL {
		protocol.SASL = s.mechanism != ""
	}
	if s.user != "" && !protocol.SASL {
		return protocol, errors.New("-sasl-user needs -sasl, or a security.protocol with SASL in -command-config")
	}
	return protocol, nil
}
