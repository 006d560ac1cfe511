package keystore

import (
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/youmark/pkcs8"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const rewriteKey = "rewrite it with openssl pkcs8 -topk8 -in OLD.pem -out NEW.pem"

// encoding/pem needs line breaks, which PEM loses when it is written into a properties file.
var pemPattern = regexp.MustCompile(`(?s)-----BEGIN\s([A-Z0-9\s]+)-----(.*?)-----END\s[A-Z0-9\s]+-----`)

type pemBlock struct {
	label string // such as CERTIFICATE
	body  string // without white space
}

// pemBlocks returns nothing for a store that is not PEM.
func pemBlocks(store []byte) []pemBlock {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), store)
	if err != nil {
		return nil
	}
	var blocks []pemBlock
	for _, match := range pemPattern.FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, pemBlock{
			label: strings.Join(strings.Fields(match[1]), " "),
			body:  strings.Join(strings.Fields(match[2]), ""),
		})
	}
	return blocks
}

func pemCertificates(blocks []pemBlock) ([]*x509.Certificate, error) {
	var certificates []*x509.Certificate
	for _, block := range blocks {
		if block.label != "CERTIFICATE" {
			continue
		}
		der, err := base64.StdEncoding.DecodeString(block.body)
		if err != nil {
			return nil, errors.New("a certificate is not valid base64")
		}
		certificate, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, errors.New("a certificate is damaged or incomplete")
		}
		certificates = append(certificates, certificate)
	}
	if len(certificates) == 0 {
		return nil, errors.New("it holds no certificate")
	}
	return certificates, nil
}

func pemKey(blocks []pemBlock, password string) (crypto.PrivateKey, []*x509.Certificate, error) {
	certificates, err := pemCertificates(blocks)
	if err != nil {
		return nil, nil, err
	}
	keys := slices.DeleteFunc(blocks, func(block pemBlock) bool { return !strings.HasSuffix(block.label, "PRIVATE KEY") })
	if len(keys) != 1 {
		return nil, nil, errors.New("it must hold exactly one private key")
	}
	block := keys[0]
	if strings.HasPrefix(block.body, "Proc-Type:") {
		return nil, nil, errors.New("the key is encrypted in OpenSSL's old format; " + rewriteKey)
	}
	der, err := base64.StdEncoding.DecodeString(block.body)
	if err != nil {
		return nil, nil, errors.New("the key is not valid base64")
	}

	var key crypto.PrivateKey
	switch block.label {
	case "ENCRYPTED PRIVATE KEY":
		key, err = decryptKey(der, password, certificates[0])
		return key, certificates, err
	case "RSA PRIVATE KEY":
		key, err = x509.ParsePKCS1PrivateKey(der)
	case "EC PRIVATE KEY":
		key, err = x509.ParseECPrivateKey(der)
	default:
		key, err = x509.ParsePKCS8PrivateKey(der)
	}
	if err != nil {
		return nil, nil, errors.New("the key is damaged, or is not RSA, ECDSA or Ed25519")
	}
	return key, certificates, nil
}

// decryptKey needs two libraries. Only pkcs8 knows PBES2 with 3DES, which "openssl req" writes,
// and only pkcs12 knows PBE-SHA1-3DES, which is what Kafka can read on Java 17.
func decryptKey(der []byte, password string, certificate *x509.Certificate) (crypto.PrivateKey, error) {
	if password == "" {
		return nil, ErrKeyPassword
	}
	if key, err := pkcs8.ParsePKCS8PrivateKey(der, []byte(password)); err == nil {
		return key, nil
	}
	key, err := decryptAsPKCS12(der, password, certificate)
	if err != nil {
		return nil, fmt.Errorf("%w (if it is right, the cipher is not supported; %s)", ErrKeyPassword, rewriteKey)
	}
	return key, nil
}
