package keystore

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

// These are the passwords of testdata/generate.sh.
const storePassword, keyPassword = "store-secret", "key-secret"

// read joins files of testdata.
func read(t *testing.T, names ...string) []byte {
	var joined []byte
	for _, name := range names {
		content, err := os.ReadFile(filepath.Join("testdata", name))
		require.NoError(t, err)
		joined = append(joined, content...)
	}
	return joined
}

func TestEachTrustStoreGivesItsAuthorities(t *testing.T) {
	authority := read(t, "ca.pem")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(authority)
	require.NoError(t, err)
	for name, c := range map[string]struct {
		store    []byte
		password string
		want     []byte
	}{
		"PEM":                       {authority, "", authority},
		"PEM on one line":           {bytes.ReplaceAll(authority, []byte("\n"), []byte(" ")), "", authority},
		"PEM with no line breaks":   {bytes.ReplaceAll(authority, []byte("\n"), nil), "", authority},
		"PEM in UTF-16":             {utf16, "", authority},
		"keytool's":                 {read(t, "keytool-trust.p12"), storePassword, authority},
		"OpenSSL's":                 {read(t, "openssl-trust.p12"), storePassword, authority},
		"no password":               {read(t, "keytool-open-trust.p12"), "", authority},
		"a password that is unused": {read(t, "keytool-open-trust.p12"), storePassword, authority},
		"a key store too":           {read(t, "keytool-both.p12"), storePassword, read(t, "ca.pem", "intermediate.pem", "client.pem")},
	} {
		want := x509.NewCertPool()
		require.True(t, want.AppendCertsFromPEM(c.want))
		got, err := Authorities(c.store, c.password)
		require.NoError(t, err, name)
		assert.True(t, want.Equal(got), name)
	}
}

func TestEachKeyStoreGivesTheKeyAndItsChainInOrder(t *testing.T) {
	want, err := tls.X509KeyPair(read(t, "client.pem", "intermediate.pem"), read(t, "client.key.pem"))
	require.NoError(t, err)
	for _, files := range [][]string{
		{"keytool-key.p12"}, {"keytool-both.p12"}, {"openssl-key.p12"}, {"openssl-legacy-key.p12"},
		{"client.key.pem", "client.pem", "intermediate.pem"},
		{"intermediate.pem", "client.pem", "client.sec1.key.pem"},
		{"client.aes.key.pem", "client.pem", "intermediate.pem"},
		{"client.des3.key.pem", "client.pem", "intermediate.pem"},
		{"client.pbe-sha1-3des.key.pem", "client.pem", "intermediate.pem"},
	} {
		got, err := Identity(read(t, files...), storePassword, keyPassword)
		require.NoError(t, err, files)
		assert.Equal(t, want.PrivateKey, got.PrivateKey, files)
		require.GreaterOrEqual(t, len(got.Certificate), 2, files)
		assert.Equal(t, want.Certificate, got.Certificate[:2], files)
	}
}

func TestAMissingOrWrongPasswordIsTold(t *testing.T) {
	for _, password := range []string{"", "wrong"} {
		for _, name := range []string{"keytool-trust.p12", "openssl-trust.p12", "keytool-both.p12"} {
			_, err := Authorities(read(t, name), password)
			require.ErrorIs(t, err, ErrStorePassword, name)
		}
		_, err := Identity(read(t, "keytool-key.p12"), password, keyPassword)
		require.ErrorIs(t, err, ErrStorePassword)
		for _, name := range []string{"client.aes.key.pem", "client.pbe-sha1-3des.key.pem"} {
			_, err := Identity(read(t, name, "client.pem"), storePassword, password)
			require.ErrorIs(t, err, ErrKeyPassword, name)
		}
	}
}

func TestAStoreThatCannotBeUsedIsExplained(t *testing.T) {
	for want, store := range map[string][]byte{
		"keytool -importkeystore":  read(t, "keytool-trust.jks"),
		"neither PKCS12 nor PEM":   read(t, "client.pem")[:100],
		"holds no private key":     read(t, "keytool-trust.p12"),
		"remove any other keys":    read(t, "keytool-two-keys.p12"),
		"not a PKCS12 store":       read(t, "keytool-key.p12")[:500],
		"holds no certificate":     read(t, "client.key.pem"),
		"exactly one private key":  read(t, "client.pem"),
		"none of the certificates": read(t, "client.key.pem", "ca.pem"),
		"openssl pkcs8 -topk8":     read(t, "client.old.key.pem", "client.pem"),
	} {
		_, err := Identity(store, storePassword, keyPassword)
		assert.ErrorContains(t, err, want)
	}
}
