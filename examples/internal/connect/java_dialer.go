package connect

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"time"
)

// dialTimeout is franz-go's default, which does not apply to a dialer of one's own.
const dialTimeout = 10 * time.Second

// A javaDialer accepts the brokers that Kafka's Java client accepts with the same file. Go's own
// check differs in two ways: it cannot leave out only the host name, and it ignores the common
// name of a certificate that lists no DNS name, which is how keytool makes them by default.
type javaDialer struct {
	config           *tls.Config
	verifiesHostName bool
}

func (d javaDialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	config := d.config.Clone()
	config.ServerName = cmp.Or(config.ServerName, host)
	config.InsecureSkipVerify = true // VerifyConnection takes the place of Go's check
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := d.verify(state.PeerCertificates, config.ServerName); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: dialTimeout}, Config: config}
	return dialer.DialContext(ctx, network, address)
}

// verify is given at least one certificate, since crypto/tls refuses a server that sends none.
func (d javaDialer) verify(chain []*x509.Certificate, host string) error {
	intermediates := x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	leaf := *chain[0]
	if len(leaf.DNSNames) == 0 && leaf.Subject.CommonName != "" {
		leaf.DNSNames = []string{leaf.Subject.CommonName}
	}
	opts := x509.VerifyOptions{Roots: d.config.RootCAs, Intermediates: intermediates}
	if d.verifiesHostName {
		opts.DNSName = host
	}
	_, err := leaf.Verify(opts)
	return err
}
