package connect

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/examples/internal/clientconfig"
)

func (s *Settings) flagsWantTLS() bool {
	return s.useTLS || cmp.Or(s.caFile, s.certFile, s.keyFile, s.serverName) != ""
}

func (s *Settings) tlsOption(file clientconfig.File) (kgo.Opt, error) {
	authorities, err := s.authorities(file)
	if err != nil {
		return nil, err
	}
	certificates, err := s.certificates(file)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{ServerName: s.serverName, RootCAs: authorities, Certificates: certificates}
	if !s.isGiven("command-config") {
		return kgo.DialTLSConfig(config), nil
	}
	dialer := javaDialer{config: config, verifiesHostName: true}
	if s.serverName == "" {
		dialer.verifiesHostName, err = file.VerifiesHostName()
	}
	return kgo.Dialer(dialer.dial), inConfig(err)
}

// authorities returns nil for the system's.
func (s *Settings) authorities(file clientconfig.File) (*x509.CertPool, error) {
	if s.caFile == "" {
		authorities, err := file.Authorities()
		return authorities, inConfig(err)
	}
	content, err := os.ReadFile(s.caFile)
	if err != nil {
		return nil, fmt.Errorf("-tls-ca: %w", err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(content) {
		return nil, fmt.Errorf("-tls-ca: %s holds no PEM certificate", s.caFile)
	}
	return authorities, nil
}

func (s *Settings) certificates(file clientconfig.File) ([]tls.Certificate, error) {
	if (s.certFile == "") != (s.keyFile == "") {
		return nil, errors.New("-tls-cert and -tls-key go together")
	}
	if s.certFile == "" {
		certificates, err := file.Certificates()
		return certificates, inConfig(err)
	}
	certificate, err := tls.LoadX509KeyPair(s.certFile, s.keyFile)
	if err != nil {
		return nil, fmt.Errorf("-tls-cert and -tls-key: %w", err)
	}
	return []tls.Certificate{certificate}, nil
}
