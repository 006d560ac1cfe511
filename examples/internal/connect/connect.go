// Package connect holds the flags with which the example tools reach a cluster.
package connect

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// The environment variables that hold SASL credentials.
const (
	EnvUser     = "KAFKA_SASL_USER"
	EnvPassword = "KAFKA_SASL_PASSWORD"
	EnvToken    = "KAFKA_SASL_TOKEN"
)

const mechanismNames = "plain, scram-sha-256, scram-sha-512 or oauthbearer"

// Settings say how to reach a cluster.
type Settings struct {
	// Brokers is the value of -brokers. Set it before AddFlags to give a default.
	Brokers string

	useTLS     bool // -tls itself; the other TLS flags imply it
	caFile     string
	certFile   string
	keyFile    string
	serverName string

	mechanism string // empty for no SASL
	user      string
	secret    string // the password or token in use; set by Options
}

// AddFlags adds -brokers and the TLS and SASL flags. The help gives defaultBrokers
// as what is used without -brokers.
func (s *Settings) AddFlags(flags *flag.FlagSet, defaultBrokers string) {
	flags.StringVar(&s.Brokers, "brokers", s.Brokers, "seed brokers as `host:port,...` (default: "+defaultBrokers+")")
	flags.BoolVar(&s.useTLS, "tls", false, "connect with TLS; any other -tls flag implies it")
	flags.StringVar(&s.caFile, "tls-ca", "", "a PEM `file` of authorities to trust (default: the system's)")
	flags.StringVar(&s.certFile, "tls-cert", "", "a PEM `file` with a client certificate")
	flags.StringVar(&s.keyFile, "tls-key", "", "a PEM `file` with that certificate's key")
	flags.StringVar(&s.serverName, "tls-server-name", "", "the `name` to verify (default: each broker's host)")
	flags.StringVar(&s.mechanism, "sasl", "", "a SASL `mechanism`: "+mechanismNames+
		"\nThe secret comes from $"+EnvPassword+", or $"+EnvToken+" for oauthbearer")
	flags.StringVar(&s.user, "sasl-user", "", "the SASL user's `name` (default $"+EnvUser+")")
}

// Secured reports whether any TLS or SASL flag was given.
func (s *Settings) Secured() bool { return s.wantsTLS() || cmp.Or(s.mechanism, s.user) != "" }

func (s *Settings) wantsTLS() bool {
	return s.useTLS || cmp.Or(s.caFile, s.certFile, s.keyFile, s.serverName) != ""
}

// Options checks the settings, and reads the files and the secret that they name.
func (s *Settings) Options(clientID string) ([]kgo.Opt, error) {
	seeds := strings.Fields(strings.ReplaceAll(s.Brokers, ",", " "))
	switch {
	case len(seeds) == 0:
		return nil, errors.New("no brokers: give -brokers host:port")
	case strings.ContainsAny(s.Brokers, "/@"):
		// Not echoed, since a URL may hold a password.
		return nil, errors.New("-brokers takes host:port, not a URL")
	case s.mechanism == "" && s.user != "":
		return nil, errors.New("-sasl-user needs -sasl")
	}
	opts := []kgo.Opt{kgo.SeedBrokers(seeds...), kgo.ClientID(clientID)}
	if err := kgo.ValidateOpts(opts...); err != nil {
		return nil, fmt.Errorf("-brokers: %w", err)
	}
	if s.wantsTLS() {
		settings, err := s.tlsConfig()
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.DialTLSConfig(settings))
	}
	if s.mechanism != "" {
		mechanism, err := s.saslMechanism()
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.SASL(mechanism))
	}
	return opts, nil
}

func (s *Settings) tlsConfig() (*tls.Config, error) {
	settings := &tls.Config{ServerName: s.serverName}
	if s.caFile != "" {
		authorities, err := os.ReadFile(s.caFile)
		if err != nil {
			return nil, fmt.Errorf("-tls-ca: %w", err)
		}
		settings.RootCAs = x509.NewCertPool()
		if !settings.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("-tls-ca: %s holds no PEM certificate", s.caFile)
		}
	}
	if (s.certFile == "") != (s.keyFile == "") {
		return nil, errors.New("-tls-cert and -tls-key go together")
	}
	if s.certFile != "" {
		certificate, err := tls.LoadX509KeyPair(s.certFile, s.keyFile)
		if err != nil {
			return nil, fmt.Errorf("-tls-cert and -tls-key: %w", err)
		}
		settings.Certificates = []tls.Certificate{certificate}
	}
	return settings, nil
}

func (s *Settings) saslMechanism() (mechanism sasl.Mechanism, _ error) {
	user := cmp.Or(s.user, os.Getenv(EnvUser))
	variable := EnvPassword
	s.secret = os.Getenv(EnvPassword)
	switch strings.ToLower(s.mechanism) {
	case "plain":
		mechanism = plain.Auth{User: user, Pass: s.secret}.AsMechanism()
	case "scram-sha-256":
		mechanism = scram.Auth{User: user, Pass: s.secret}.AsSha256Mechanism()
	case "scram-sha-512":
		mechanism = scram.Auth{User: user, Pass: s.secret}.AsSha512Mechanism()
	case "oauthbearer":
		s.secret = os.Getenv(EnvToken)
		variable = EnvToken
		mechanism = oauth.Auth{Token: s.secret}.AsMechanism()
	default:
		return nil, fmt.Errorf("-sasl %q is not %s", s.mechanism, mechanismNames)
	}
	switch {
	case user == "" && variable == EnvPassword:
		return nil, fmt.Errorf("-sasl %s needs -sasl-user or %s", s.mechanism, EnvUser)
	case s.secret == "":
		return nil, fmt.Errorf("-sasl %s needs %s in the environment", s.mechanism, variable)
	}
	return mechanism, nil
}

// Redact removes the password or token from a text. A broker's error may quote what it was sent.
func (s *Settings) Redact(text string) string {
	if s.secret == "" {
		return text
	}
	return strings.ReplaceAll(text, s.secret, "[redacted]")
}
