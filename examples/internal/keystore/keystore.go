// Package keystore reads trust stores and key stores, in PEM or PKCS12. It goes by what a
// store holds and not by its name, as Java does: keytool writes PKCS12 to a file named .jks.
//
// No error quotes a store or a password.
package keystore

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
)

// These errors are about a password, so the caller can name the setting that holds it.
var (
	ErrStorePassword = errors.New("the store's password is missing or wrong")
	ErrKeyPassword   = errors.New("the key is encrypted, and its password is missing or wrong")
)

// Authorities returns all certificates of a trust store. Only PKCS12 needs the password.
func Authorities(store []byte, password string) (*x509.CertPool, error) {
	certificates, err := readCertificates(store, password)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool, nil
}

func readCertificates(store []byte, password string) ([]*x509.Certificate, error) {
	if blocks := pemBlocks(store); len(blocks) > 0 {
		return pemCertificates(blocks)
	}
	if err := checkIsPKCS12(store); err != nil {
		return nil, err
	}
	return pkcs12Certificates(store, password)
}

// Identity returns the key of a key store, with its chain of certificates. PKCS12 needs
// storePassword, and an encrypted key in PEM needs keyPassword.
func Identity(store []byte, storePassword, keyPassword string) (tls.Certificate, error) {
	key, certificates, err := readKey(store, storePassword, keyPassword)
	if err != nil {
		return tls.Certificate{}, err
	}
	return newIdentity(key, certificates)
}

func readKey(store []byte, storePassword, keyPassword string) (crypto.PrivateKey, []*x509.Certificate, error) {
	if blocks := pemBlocks(store); len(blocks) > 0 {
		return pemKey(blocks, keyPassword)
	}
	if err := checkIsPKCS12(store); err != nil {
		return nil, nil, err
	}
	return pkcs12Key(store, storePassword)
}

// checkIsPKCS12 tells the formats apart by their first bytes.
func checkIsPKCS12(store []byte) error {
	const jks, jceks, asn1Sequence = "\xfe\xed\xfe\xed", "\xce\xce\xce\xce", "\x30"
	switch {
	case bytes.HasPrefix(store, []byte(jks)), bytes.HasPrefix(store, []byte(jceks)):
		return errors.New("JKS and JCEKS stores are not supported; convert it with " +
			"keytool -importkeystore -srckeystore OLD.jks -destkeystore NEW.p12 -deststoretype PKCS12")
	case !bytes.HasPrefix(store, []byte(asn1Sequence)):
		return errors.New("it is neither PKCS12 nor PEM, which runs from a -----BEGIN line to an -----END line")
	}
	return nil
}

// newIdentity picks the key's certificate and its issuers. A store keeps its certificates in
// any order, and may hold others that are only trusted.
func newIdentity(key crypto.PrivateKey, certificates []*x509.Certificate) (tls.Certificate, error) {
	signer, canSign := key.(crypto.Signer)
	if !canSign {
		return tls.Certificate{}, errors.New("the key is not RSA, ECDSA or Ed25519")
	}
	next := slices.IndexFunc(certificates, func(c *x509.Certificate) bool {
		public, isKnown := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		return isKnown && public.Equal(signer.Public())
	})
	if next < 0 {
		return tls.Certificate{}, errors.New("none of the certificates belongs to the key")
	}
	identity := tls.Certificate{PrivateKey: key, Leaf: certificates[next]}
	unused := slices.Clone(certificates)
	for next >= 0 {
		last := unused[next]
		identity.Certificate = append(identity.Certificate, last.Raw)
		unused = slices.DeleteFunc(unused, last.Equal)
		next = slices.IndexFunc(unused, func(c *x509.Certificate) bool { return bytes.Equal(c.RawSubject, last.RawIssuer) })
	}
	return identity, nil
}
