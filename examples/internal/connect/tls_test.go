package connect

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
)

// newTLSCluster returns a cluster whose certificate is self-signed, and the settings that trust it.
func newTLSCluster(t *testing.T, template x509.Certificate, config *tls.Config) (_ *kfake.Cluster, trust string) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, err)
	template.NotAfter = time.Now().Add(time.Hour)
	certificate, err := x509.CreateCertificate(rand.Reader, &template, &template, public, private)
	require.NoError(t, err)
	config.Certificates = []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}}
	trusted := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	return newCluster(t, kfake.TLS(config)), usesTLS + inline("ssl.truststore.certificates", trusted)
}

// inline writes PEM as Kafka's manual does.
func inline(key string, content []byte) string {
	return key + "=" + strings.ReplaceAll(strings.TrimSpace(string(content)), "\n", " \\\n  ") + "\n"
}

func TestTheChainIsAlwaysVerifiedAndTheNameUnlessTurnedOff(t *testing.T) {
	const anyName = "ssl.endpoint.identification.algorithm=\n"
	cluster, trust := newTLSCluster(t, x509.Certificate{Subject: pkix.Name{CommonName: "common.test"}, DNSNames: []string{"kafka.test"}}, &tls.Config{})

	require.ErrorContains(t, ping(t, cluster, trust, ""), "127.0.0.1")
	require.NoError(t, ping(t, cluster, trust+anyName, ""))
	require.NoError(t, ping(t, cluster, trust, "-tls-server-name kafka.test"))
	require.ErrorContains(t, ping(t, cluster, trust+anyName, "-tls-server-name common.test"), "not common.test")
	for _, otherTrust := range []string{"", "ssl.truststore.location=" + stores + "ca.pem"} {
		var unverified *tls.CertificateVerificationError
		require.ErrorAs(t, ping(t, cluster, usesTLS+anyName+otherTrust, ""), &unverified)
	}
}

func TestTheCommonNameCountsIfThereIsNoOther(t *testing.T) {
	cluster, trust := newTLSCluster(t, x509.Certificate{Subject: pkix.Name{CommonName: "common.test"}}, &tls.Config{})
	require.NoError(t, ping(t, cluster, trust, "-tls-server-name common.test"))
	require.ErrorContains(t, ping(t, cluster, trust, "-tls-server-name other.test"), "not other.test")
}

func TestTheKeyStoreGivesTheClientsCertificate(t *testing.T) {
	read := func(name string) []byte {
		content, err := os.ReadFile(stores + name)
		require.NoError(t, err)
		return content
	}
	config := &tls.Config{ClientAuth: tls.RequireAnyClientCert, VerifyConnection: func(state tls.ConnectionState) error {
		assert.Equal(t, "client", state.PeerCertificates[0].Subject.CommonName)
		return nil
	}}
	cluster, trust := newTLSCluster(t, x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}, config)
	require.Error(t, ping(t, cluster, trust, ""))

	const keyPassword = "\nssl.key.password=key-secret"
	key := read("client.pbe-sha1-3des.key.pem")
	for name, keyStore := range map[string]string{
		"PKCS12 under the default type": "ssl.keystore.location=" + stores + "keytool-both.p12\nssl.keystore.password=store-secret",
		"a PEM file":                    "ssl.keystore.type=PEM\nssl.keystore.location=" + writeFile(t, string(key)+string(read("client.pem"))) + keyPassword,
		"inline PEM":                    inline("ssl.keystore.key", key) + inline("ssl.keystore.certificate.chain", read("client.pem")) + keyPassword,
	} {
		assert.NoError(t, ping(t, cluster, trust+keyStore, ""), name)
	}
}
