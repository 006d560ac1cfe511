package keystore

import (
	"crypto"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/x509"
	"encoding/asn1"
	"slices"

	"golang.org/x/crypto/cryptobyte"
	tags "golang.org/x/crypto/cryptobyte/asn1"
)

// The pkcs12 library decrypts only whole stores that hold both a key and a certificate. This
// file packs one of the two into such a store, in memory, so that all decryption stays with
// the library. RFC 7292 defines the structures, and RFC 9579 the MAC.

var (
	oidData            = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 1}
	oidKeyBag          = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 1}
	oidShroudedKeyBag  = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 2}
	oidCertBag         = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 3}
	oidX509Certificate = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 9, 22, 1}
	oidPBMAC1          = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 14}
	oidPBKDF2          = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 5, 12}
	oidHMACWithSHA256  = asn1.ObjectIdentifier{1, 2, 840, 113549, 2, 9}
)

// decryptAsPKCS12 decrypts a PKCS #8 key. The certificate can be any.
func decryptAsPKCS12(encryptedKey []byte, password string, certificate *x509.Certificate) (crypto.PrivateKey, error) {
	certificateBag := typed(oidCertBag, typed(oidX509Certificate, octets(certificate.Raw)))
	store, err := pack(password, bags(typed(oidShroudedKeyBag, encryptedKey), certificateBag))
	if err != nil {
		return nil, err
	}
	key, _, err := decodeChain(store, password)
	return key, err
}

// decodeWithoutKey returns the certificates of a store that has no key. It drops the store's
// MAC, so the caller must have had the library check that.
func decodeWithoutKey(store []byte, password string) ([]*x509.Certificate, error) {
	var pfx struct {
		Version  int
		AuthSafe struct {
			Type    asn1.ObjectIdentifier
			Content []byte `asn1:"tag:0,explicit"`
		}
	}
	if _, err := asn1.Unmarshal(store, &pfx); err != nil {
		return nil, err
	}
	var contents asn1.RawValue
	if _, err := asn1.Unmarshal(pfx.AuthSafe.Content, &contents); err != nil {
		return nil, err
	}
	unusedKey, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	if err != nil {
		return nil, err
	}
	withKey, err := pack(password, contents.Bytes, bags(typed(oidKeyBag, unusedKey)))
	if err != nil {
		return nil, err
	}
	_, certificates, err := decodeChain(withKey, password)
	return certificates, err
}

// pack returns a store of these contents. Its MAC protects nothing, but the library requires one.
func pack(password string, contents ...[]byte) ([]byte, error) {
	const version, iterations = 3, 1
	salt := make([]byte, 16)
	macKey, err := pbkdf2.Key(sha256.New, password, salt, iterations, sha256.Size)
	if err != nil {
		return nil, err
	}
	authSafe := sequence(contents...)
	mac := hmac.New(sha256.New, macKey)
	mac.Write(authSafe)

	hash := sequence(identifier(oidHMACWithSHA256))
	derivation := sequence(identifier(oidPBKDF2), sequence(octets(salt), integer(iterations), integer(sha256.Size), hash))
	algorithm := sequence(identifier(oidPBMAC1), sequence(derivation, hash))
	macData := sequence(sequence(algorithm, octets(mac.Sum(nil))), octets(salt))
	return sequence(integer(version), typed(oidData, octets(authSafe)), macData), nil
}

// bags returns one of a store's contents, which holds these bags and is not encrypted.
func bags(list ...[]byte) []byte { return typed(oidData, octets(sequence(list...))) }

// typed returns a value with its type, which is the shape of a ContentInfo, a SafeBag and a CertBag.
func typed(oid asn1.ObjectIdentifier, value []byte) []byte {
	return sequence(identifier(oid), element(tags.Tag(0).ContextSpecific().Constructed(), value))
}

func sequence(parts ...[]byte) []byte { return element(tags.SEQUENCE, parts...) }

func octets(value []byte) []byte { return element(tags.OCTET_STRING, value) }

// integer is for values below 128.
func integer(value byte) []byte { return element(tags.INTEGER, []byte{value}) }

func identifier(oid asn1.ObjectIdentifier) []byte {
	var der cryptobyte.Builder
	der.AddASN1ObjectIdentifier(oid)
	return der.BytesOrPanic()
}

func element(tag tags.Tag, parts ...[]byte) []byte {
	var der cryptobyte.Builder
	der.AddASN1(tag, func(body *cryptobyte.Builder) { body.AddBytes(slices.Concat(parts...)) })
	return der.BytesOrPanic()
}
