package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"example.com/kmon/examples/internal/connect"
)

const serverName, password = "kafka.test", "correct-horse"

// mutualTLS returns settings for both ends, and one file with their certificate and its key.
func mutualTLS(t *testing.T) (_ *tls.Config, file string) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{serverName}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	file = filepath.Join(t.TempDir(), "identity.pem")
	require.NoError(t, os.WriteFile(file, both, 0o600))

	trusted := x509.NewCertPool()
	require.True(t, trusted.AppendCertsFromPEM(both))
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ServerName:   serverName, RootCAs: trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
	}, file
}

func TestTLSIsVerifiedBothWays(t *testing.T) {
	settings, file := mutualTLS(t)
	f := newFixture(t, []kgo.Opt{kgo.DialTLSConfig(settings)}, kfake.TLS(settings))
	f.commit("mail", 4)
	t.Setenv(envBrokers, f.brokers)

	groups := runInspect(t, "-json", "-tls-ca", file, "-tls-cert", file, "-tls-key", file, "-tls-server-name", serverName).groups(t)
	require.Len(t, groups, 1)
	assert.Equal(t, new(int64(6)), groups[0].Lag)

	for want, args := range map[string][]string{
		"unknown authority":       {"-tls", "-tls-server-name", serverName},
		"not other.test":          {"-tls-ca", file, "-tls-server-name", "other.test"},
		"cannot read the cluster": {"-tls-ca", file, "-tls-server-name", serverName},
	} {
		got := runInspect(t, args...)
		assert.Equal(t, exitFailed, got.code)
		assert.Contains(t, got.stderr, want)
	}
}

func TestSASLTakesItsSecretFromTheEnvironment(t *testing.T) {
	mechanisms := []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}
	opts := []kfake.Opt{kfake.EnableSASL()}
	for _, mechanism := range mechanisms {
		opts = append(opts, kfake.Superuser(mechanism, "ops", password))
	}
	f := newFixture(t, []kgo.Opt{kgo.SASL(plain.Auth{User: "ops", Pass: password}.AsMechanism())}, opts...)
	f.commit("mail", 4)

	for _, mechanism := range mechanisms {
		args := []string{"-brokers", f.brokers, "-json", "-sasl", mechanism, "-sasl-user", "ops"}
		t.Setenv(connect.EnvPassword, password)
		groups := runInspect(t, args...).groups(t)
		require.Len(t, groups, 1)
		assert.Equal(t, new(int64(6)), groups[0].Lag)
		assert.NotContains(t, runInspect(t, append(args, "-h")...).stderr, password)

		t.Setenv(connect.EnvPassword, "wrong")
		assert.Equal(t, exitFailed, runInspect(t, args...).code)
	}
}

func TestARefusalShowsNeitherTheSecretNorEscapes(t *testing.T) {
	const token = "header.claims.signature"
	f := newFixture(t, nil)
	f.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.KeepControl()
		return request.ResponseKind(), nil, true
	})
	f.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		f.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		response.ErrorMessage = new("\x1b[2Jrefused " + string(request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes))
		return response, nil, true
	})
	t.Setenv(connect.EnvToken, token)

	got := runInspect(t, "-brokers", f.brokers, "-sasl", "oauthbearer")
	assert.Equal(t, exitFailed, got.code)
	assert.Contains(t, got.stderr, "Bearer [redacted]")
	assert.NotContains(t, got.stderr, token)
	assert.NotContains(t, got.stderr, "\x1b")
}
