package connect

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"example.com/kmon/examples/internal/clientconfig"
)

// The environment variables that hold SASL credentials.
const (
	EnvUser     = "KAFKA_SASL_USER"
	EnvPassword = "KAFKA_SASL_PASSWORD"
	EnvToken    = "KAFKA_SASL_TOKEN"
)

const mechanismNames = "plain, scram-sha-256, scram-sha-512 or oauthbearer"

type credentials struct {
	user              string
	secret            string // a password or a token
	isDelegationToken bool
}

func (s *Settings) saslMechanism(file clientconfig.File) (_ sasl.Mechanism, err error) {
	name := strings.ToLower(s.mechanism)
	source := "-sasl " + name
	if name == "" {
		name, err = file.Mechanism()
		if err != nil {
			return nil, inConfig(err)
		}
		source = "-command-config: sasl.mechanism " + strings.ToUpper(name)
	}
	switch name {
	case "plain", "scram-sha-256", "scram-sha-512":
		return s.passwordMechanism(file, name, source)
	case "oauthbearer":
		s.sent = credentials{secret: os.Getenv(EnvToken)}
		if s.sent.secret == "" {
			return nil, fmt.Errorf("%s needs %s in the environment, since no token is fetched", source, EnvToken)
		}
		return oauth.Auth{Token: s.sent.secret}.AsMechanism(), nil
	default:
		return nil, fmt.Errorf("-sasl %q is not %s", s.mechanism, mechanismNames)
	}
}

// passwordMechanism is told the source of its name, for its errors.
func (s *Settings) passwordMechanism(file clientconfig.File, name, source string) (_ sasl.Mechanism, err error) {
	s.sent, err = s.credentials(file)
	switch {
	case err != nil:
		return nil, inConfig(err)
	case s.sent.user == "":
		return nil, fmt.Errorf("%s needs -sasl-user, %s or a username in sasl.jaas.config", source, EnvUser)
	case s.sent.secret == "":
		return nil, fmt.Errorf("%s needs %s in the environment, or a password in sasl.jaas.config", source, EnvPassword)
	}
	scramAuth := scram.Auth{User: s.sent.user, Pass: s.sent.secret, IsToken: s.sent.isDelegationToken}
	switch name {
	case "scram-sha-256":
		return scramAuth.AsSha256Mechanism(), nil
	case "scram-sha-512":
		return scramAuth.AsSha512Mechanism(), nil
	default:
		return plain.Auth{User: s.sent.user, Pass: s.sent.secret}.AsMechanism(), nil
	}
}

// credentials lets the environment win over the file only together with a SASL flag, whose
// secret has no other way in. A variable that is left from another cluster then does no harm.
func (s *Settings) credentials(file clientconfig.File) (c credentials, err error) {
	if s.mechanism != "" || s.user != "" {
		c.user = cmp.Or(s.user, os.Getenv(EnvUser))
		c.secret = os.Getenv(EnvPassword)
	}
	if c.user == "" {
		c.user, err = file.User()
		if err != nil {
			return credentials{}, err
		}
		c.isDelegationToken, err = file.IsDelegationToken()
		if err != nil {
			return credentials{}, err
		}
	}
	if c.secret == "" {
		c.secret, err = file.Password()
		if err != nil {
			return credentials{}, err
		}
	}
	c.user = cmp.Or(c.user, os.Getenv(EnvUser))
	c.secret = cmp.Or(c.secret, os.Getenv(EnvPassword))
	return c, nil
}
