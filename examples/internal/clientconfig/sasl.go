package clientconfig

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
)

const (
	jaasKey = "sasl.jaas.config"

	useSupportedMechanism = "set it to PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512 for a listener that offers one, or use a client certificate"
	usePassword           = "use PlainLoginModule or ScramLoginModule with a username and a password, and no other class"
)

// Mechanism returns sasl.mechanism: plain, scram-sha-256, scram-sha-512 or oauthbearer.
func (f File) Mechanism() (string, error) {
	name, err := f.get("sasl.mechanism")
	if err != nil {
		return "", err
	}
	switch mechanism := strings.ToLower(name); mechanism {
	case "plain", "scram-sha-256", "scram-sha-512", "oauthbearer":
		return mechanism, nil
	case "":
		return "", errors.New("sasl.mechanism is not set, which means GSSAPI, and Kerberos is not supported; " + useSupportedMechanism)
	case "gssapi":
		return "", errors.New("sasl.mechanism is GSSAPI, and Kerberos is not supported; " + useSupportedMechanism)
	case "aws_msk_iam":
		return "", errors.New("sasl.mechanism is AWS_MSK_IAM, which is not supported; " + useSupportedMechanism)
	default:
		return "", errors.New("sasl.mechanism is not a supported one; " + useSupportedMechanism)
	}
}

// User returns the username in sasl.jaas.config. It is empty if there is none.
func (f File) User() (string, error) { return f.loginOption("username") }

// Password returns the password in sasl.jaas.config. It is empty if there is none.
func (f File) Password() (string, error) { return f.loginOption("password") }

// IsDelegationToken reports whether the username and password are a token's ID and HMAC.
func (f File) IsDelegationToken() (bool, error) {
	value, err := f.loginOption("tokenauth")
	return strings.EqualFold(value, "true"), err
}

func (f File) loginOption(name string) (string, error) {
	// Such a class may get the credentials elsewhere, or decrypt those in the file.
	err := cmp.Or(
		f.checkNoPlugin("sasl.client.callback.handler.class", ".authenticator.SaslClientCallbackHandler", usePassword),
		f.checkNoPlugin("sasl.login.callback.handler.class", ".authenticator.AbstractLogin$DefaultLoginCallbackHandler", usePassword),
		f.checkNoPlugin("sasl.login.class", ".authenticator.DefaultLogin", usePassword),
	)
	config := f.values[jaasKey]
	if err != nil || config == "" {
		return "", err
	}
	login, err := parseJAAS(config)
	if err != nil {
		// A placeholder can stand for any part of the syntax, so it is the likelier cause.
		return "", cmp.Or(f.checkLiteral(jaasKey, config), fmt.Errorf("%s %w", jaasKey, err))
	}
	// Only the ends are compared, because some platforms ship Kafka's classes in a package of their own.
	if !strings.HasSuffix(login.module, ".PlainLoginModule") && !strings.HasSuffix(login.module, ".ScramLoginModule") {
		return "", errors.New(jaasKey + " names a login module that is not supported; " + usePassword)
	}
	value := login.options[name]
	return value, f.checkLiteral(jaasKey, value)
}
