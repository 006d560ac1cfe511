package main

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

const (
	envBrokers  = "KAFKA_BROKERS"
	envUser     = "KAFKA_SASL_USER"
	envPassword = "KAFKA_SASL_PASSWORD"
	envToken    = "KAFKA_SASL_TOKEN"

	mechanismNames = "plain, scram-sha-256, scram-sha-512 or oauthbearer"
)

// connection is how to reach the cluster.
type connection struct {
	brokers string

	useTLS                                bool
	caFile, certFile, keyFile, serverName string

	mechanism, user string
	secret          string // the password or token in use
}

func (c *connection) addFlags(flags *flag.FlagSet) {
	flags.StringVar(&c.brokers, "brokers", os.Getenv(envBrokers), "seed brokers as `host:port,...` (default $"+envBrokers+")")
	flags.BoolVar(&c.useTLS, "tls", false, "connect with TLS; any other -tls flag implies it")
	flags.StringVar(&c.caFile, "tls-ca", "", "a PEM `file` of authorities to trust (default: the system's)")
	flags.StringVar(&c.certFile, "tls-cert", "", "a PEM `file` with a client certificate")
	flags.StringVar(&c.keyFile, "tls-key", "", "a PEM `file` with that certificate's key")
	flags.StringVar(&c.serverName, "tls-server-name", "", "the `name` to verify (default: each broker's host)")
	flags.StringVar(&c.mechanism, "sasl", "", "a SASL `mechanism`: "+mechanismNames+
		"\nThe secret comes from $"+envPassword+", or $"+envToken+" for oauthbearer")
	flags.StringVar(&c.user, "sasl-user", "", "the SASL user's `name` (default $"+envUser+")")
}

// options checks the settings, and reads the files and the secret that they name.
func (c *connection) options() ([]kgo.Opt, error) {
	seeds := strings.Fields(strings.ReplaceAll(c.brokers, ",", " "))
	switch {
	case len(seeds) == 0:
		return nil, errors.New("no brokers: give -brokers or set " + envBrokers)
	case strings.ContainsAny(c.brokers, "/@"):
		// Not echoed, since a URL may hold a password.
		return nil, errors.New("-brokers takes host:port, not a URL")
	case c.mechanism == "" && c.user != "":
		return nil, errors.New("-sasl-user needs -sasl")
	}
	opts := []kgo.Opt{kgo.SeedBrokers(seeds...), kgo.ClientID("inspect")}
	if err := kgo.ValidateOpts(opts...); err != nil {
		return nil, fmt.Errorf("-brokers: %w", err)
	}
	if c.useTLS || cmp.Or(c.caFile, c.certFile, c.keyFile, c.serverName) != "" {
		settings, err := c.tlsConfig()
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.DialTLSConfig(settings))
	}
	if c.mechanism != "" {
		mechanism, err := c.saslMechanism()
		if err != nil {
			return nil, err
		}
		opts = append(opts, kgo.SASL(mechanism))
	}
	return opts, nil
}

func (c *connection) tlsConfig() (*tls.Config, error) {
	settings := &tls.Config{ServerName: c.serverName}
	if c.caFile != "" {
		authorities, err := os.ReadFile(c.caFile)
		if err != nil {
			return nil, fmt.Errorf("-tls-ca: %w", err)
		}
		if settings.RootCAs = x509.NewCertPool(); !settings.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("-tls-ca: %s holds no PEM certificate", c.caFile)
		}
	}
	if (c.certFile == "") != (c.keyFile == "") {
		return nil, errors.New("-tls-cert and -tls-key go together")
	}
	if c.certFile != "" {
		certificate, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
		if err != nil {
			return nil, fmt.Errorf("-tls-cert and -tls-key: %w", err)
		}
		settings.Certificates = []tls.Certificate{certificate}
	}
	return settings, nil
}

func (c *connection) saslMechanism() (mechanism sasl.Mechanism, _ error) {
	user, variable := cmp.Or(c.user, os.Getenv(envUser)), envPassword
	c.secret = os.Getenv(envPassword)
	switch strings.ToLower(c.mechanism) {
	case "plain":
		mechanism = plain.Auth{User: user, Pass: c.secret}.AsMechanism()
	case "scram-sha-256":
		mechanism = scram.Auth{User: user, Pass: c.secret}.AsSha256Mechanism()
	case "scram-sha-512":
		mechanism = scram.Auth{User: user, Pass: c.secret}.AsSha512Mechanism()
	case "oauthbearer":
		c.secret, variable = os.Getenv(envToken), envToken
		mechanism = oauth.Auth{Token: c.secret}.AsMechanism()
	default:
		return nil, fmt.Errorf("-sasl %q is not %s", c.mechanism, mechanismNames)
	}
	switch {
	case user == "" && variable == envPassword:
		return nil, fmt.Errorf("-sasl %s needs -sasl-user or %s", c.mechanism, envUser)
	case c.secret == "":
		return nil, fmt.Errorf("-sasl %s needs %s in the environment", c.mechanism, variable)
	}
	return mechanism, nil
}

// redact is for errors: a broker's refusal may quote what it was sent.
func (c *connection) redact(text string) string {
	if c.secret == "" {
		return text
	}
	return strings.ReplaceAll(text, c.secret, "[redacted]")
}
