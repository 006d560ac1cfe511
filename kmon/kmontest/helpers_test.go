package kmontest_test

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"go.uber.org/goleak"

	"example.com/kmon/kmon/kmontest"
)

const (
	topic = "orders"
	group = "billing"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// newCluster has three brokers and a topic of six partitions.
func newCluster(t *testing.T, opts ...kmontest.Option) *kmontest.Cluster {
	t.Helper()
	c, err := kmontest.NewCluster(append(opts, kmontest.WithTopic(topic, 6))...)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}

func newClient(t *testing.T, connect []kgo.Opt, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	opts = append(opts, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0))
	cl, err := kgo.NewClient(append(connect, opts...)...)
	require.NoError(t, err)
	t.Cleanup(cl.Close)
	return cl
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

// send returns where the record's outcome will arrive.
func send(t *testing.T, cl *kgo.Client, partition int32) <-chan error {
	outcome := make(chan error, 1)
	cl.Produce(t.Context(), &kgo.Record{Topic: topic, Partition: partition}, func(_ *kgo.Record, err error) { outcome <- err })
	return outcome
}

func produce(t *testing.T, cl *kgo.Client, partition int32) error {
	select {
	case err := <-send(t, cl, partition):
		return err
	case <-time.After(time.Minute):
		return context.DeadlineExceeded
	}
}

// secured returns the options of a cluster that wants TLS and SASL, and what a
// client needs for each.
func secured(t *testing.T) (cluster []kmontest.Option, clientTLS *tls.Config, login kgo.Opt) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	cert, err := x509.ParseCertificate(der)
	require.NoError(t, err)

	clientTLS = &tls.Config{RootCAs: x509.NewCertPool()}
	clientTLS.RootCAs.AddCert(cert)
	serverTLS := &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}
	cluster = []kmontest.Option{
		kmontest.WithTLS(serverTLS, clientTLS),
		kmontest.WithKfakeOptions(kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "user", "secret")),
	}
	return cluster, clientTLS, kgo.SASL(scram.Auth{User: "user", Pass: "secret"}.AsSha256Mechanism())
}

// throttles is a hook that passes on the throttle times that brokers announce.
type throttles chan time.Duration

func (h throttles) OnBrokerThrottle(_ kgo.BrokerMetadata, d time.Duration, _ bool) { h <- d }
