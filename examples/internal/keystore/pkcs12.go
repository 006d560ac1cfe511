package keystore

import (
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"

	"software.sslmate.com/src/go-pkcs12"
)

// The library tells these failures apart only by their text.
const (
	noMACText = "pkcs12: no MAC in data"
	noKeyText = "pkcs12: private key missing"
)

func pkcs12Certificates(store []byte, password string) ([]*x509.Certificate, error) {
	certificates, err := pkcs12.DecodeTrustStore(store, password)
	if err == nil && len(certificates) > 0 {
		return certificates, nil
	}
	// DecodeTrustStore takes only certificates that keytool has marked as trusted. It refuses
	// a store that also holds a key, and one that OpenSSL wrote.
	_, certificates, err = decodeChain(store, password)
	switch {
	case hasText(err, noMACText) && password != "":
		// Java ignores the password of a store that has none.
		return pkcs12Certificates(store, "")
	case hasText(err, noKeyText):
		certificates, err = decodeWithoutKey(store, password)
	}
	return certificates, explainPKCS12(err)
}

func pkcs12Key(store []byte, password string) (crypto.PrivateKey, []*x509.Certificate, error) {
	key, certificates, err := decodeChain(store, password)
	return key, certificates, explainPKCS12(err)
}

func decodeChain(store []byte, password string) (crypto.PrivateKey, []*x509.Certificate, error) {
	key, first, others, err := pkcs12.DecodeChain(store, password)
	if err != nil {
		return nil, nil, err
	}
	return key, append([]*x509.Certificate{first}, others...), nil
}

func hasText(err error, text string) bool { return err != nil && err.Error() == text }

// explainPKCS12 never passes on the library's error, which may quote the store's bytes.
func explainPKCS12(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return ErrStorePassword
	case errors.Is(err, pkcs12.ErrDecryption):
		return fmt.Errorf("%w, or its key has another one, which is not supported", ErrStorePassword)
	case hasText(err, noKeyText):
		return errors.New("it holds no private key")
	default:
		return errors.New("it is not a PKCS12 store with certificates and at most one key, or its cipher is not supported; " +
			"convert it to PEM with openssl pkcs12 -in OLD.p12 -out NEW.pem, and remove any other keys")
	}
}
