package clientconfig

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"example.com/kmon/examples/internal/keystore"
)

// Authorities returns the trust store. It is nil if the file has none, which means the system's.
func (f File) Authorities() (*x509.CertPool, error) {
	err := f.checkNoPlugin("ssl.engine.factory.class", ".ssl.DefaultSslEngineFactory", "remove it, or give -tls-ca")
	if err != nil {
		return nil, err
	}
	source, content, err := f.readStore("ssl.truststore", "ssl.truststore.certificates")
	if err != nil || source == "" {
		return nil, err
	}
	const passwordKey = "ssl.truststore.password"
	authorities, err := keystore.Authorities(content, f.values[passwordKey])
	switch {
	case errors.Is(err, keystore.ErrStorePassword):
		return nil, f.passwordError(passwordKey, err)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return authorities, nil
}

// Certificates returns the client's certificate from the key store, if the file has one.
func (f File) Certificates() ([]tls.Certificate, error) {
	const (
		inlineKey        = "ssl.keystore.key"
		inlineChain      = "ssl.keystore.certificate.chain"
		storePasswordKey = "ssl.keystore.password"
		keyPasswordKey   = "ssl.key.password"
	)
	if (f.values[inlineKey] == "") != (f.values[inlineChain] == "") {
		return nil, errors.New(inlineKey + " and " + inlineChain + " go together")
	}
	source, content, err := f.readStore("ssl.keystore", inlineKey, inlineChain)
	if err != nil || source == "" {
		return nil, err
	}
	identity, err := keystore.Identity(content, f.values[storePasswordKey], f.values[keyPasswordKey])
	switch {
	case errors.Is(err, keystore.ErrStorePassword):
		return nil, f.passwordError(storePasswordKey, err)
	case errors.Is(err, keystore.ErrKeyPassword):
		return nil, f.passwordError(keyPasswordKey, err)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return []tls.Certificate{identity}, nil
}

// passwordError looks at a password only once it has failed, since most stores need none.
func (f File) passwordError(key string, failure error) error {
	return cmp.Or(f.checkLiteral(key, f.values[key]), fmt.Errorf("%s: %w", key, failure))
}

// readStore returns the store whose settings begin with prefix, from its location or else from
// inlineKeys. The source names those settings, and is empty if the file has no such store.
func (f File) readStore(prefix string, inlineKeys ...string) (source string, content []byte, err error) {
	locationKey := prefix + ".location"
	path, err := f.get(locationKey)
	if err != nil {
		return "", nil, err
	}
	for _, key := range inlineKeys {
		text, err := f.get(key)
		if err != nil {
			return "", nil, err
		}
		content = append(content, text...)
	}
	inlineSource := strings.Join(inlineKeys, " with ")
	switch {
	case path != "" && len(content) > 0:
		return "", nil, fmt.Errorf("both %s and %s are set; remove one", locationKey, inlineSource)
	case len(content) > 0:
		return inlineSource, content, nil
	case path == "":
		return "", nil, nil
	case !isFileType(f.values[prefix+".type"]):
		return "", nil, fmt.Errorf("%s.type is not supported; export the store as PKCS12 or PEM, and name that type", prefix)
	}
	content, err = readFile(path)
	if err != nil {
		return "", nil, fmt.Errorf("%s: %w (a relative path starts at the working directory)", locationKey, err)
	}
	return locationKey, content, nil
}

// isFileType includes JKS, which is Kafka's default, because Java opens PKCS12 under that name too.
func isFileType(storeType string) bool {
	switch strings.ToUpper(storeType) {
	case "", "JKS", "PKCS12", "PEM":
		return true
	default:
		return false
	}
}

// VerifiesHostName is false only if ssl.endpoint.identification.algorithm is set to nothing.
func (f File) VerifiesHostName() (bool, error) {
	const key = "ssl.endpoint.identification.algorithm"
	algorithm, isSet := f.values[key]
	switch {
	case !isSet, strings.EqualFold(algorithm, "https"):
		return true, nil
	case algorithm == "":
		return false, nil
	default:
		return false, errors.New(key + " is neither https nor empty; to skip the check of host names, write nothing after its equals sign")
	}
}
