package integration

import (
	"encoding/base64"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

// The throwaway account that .ci/kafka creates.
const (
	saslUser     = "kmon"
	saslPassword = "kmon-secret"
)

// saslSeeds points a client at the SASL listeners, where a session lasts 5 s.
func (c *cluster) saslSeeds() kgo.Opt {
	c.t.Helper()
	c.skipUnlessScripted()
	return kgo.SeedBrokers(splitSeeds(runScript(c.t, "sasl-seeds"))...)
}

// saslMechanisms returns each mechanism that the brokers accept.
func saslMechanisms() []sasl.Mechanism {
	return []sasl.Mechanism{
		plain.Auth{User: saslUser, Pass: saslPassword}.AsMechanism(),
		scram.Auth{User: saslUser, Pass: saslPassword}.AsSha256Mechanism(),
		oauth.Auth{Token: unsecuredToken()}.AsMechanism(),
	}
}

// unsecuredToken returns the unsigned JWT that Kafka's test validator takes.
func unsecuredToken() string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"sub":%q,"exp":%d}`, saslUser, time.Now().Add(time.Hour).Unix())
	return encode([]byte(`{"alg":"none"}`)) + "." + encode(claims) + "."
}
