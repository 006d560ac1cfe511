//go:build synctests

package kmon_test

import (
	"bytes"
	"crypto/tls"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/kmontest"
)

// A transparencyTransport is a way for clients to talk to the cluster.
type transparencyTransport struct {
	name     string
	cluster  []kmontest.Option
	client   []kgo.Opt
	producer []kgo.Opt
	// intercept answers in the broker's place, unless it returns nil.
	intercept func(kmsg.Request) kmsg.Response

	evidence        string // in the transcript, if the transport took effect
	reauthenticates bool
}

type transparencySecure interface{ ConnectionState() tls.ConnectionState }

// transparencySessionMillis is short enough that franz-go renews a session one
// second early, and not by a random share of it.
const transparencySessionMillis = 9500

func transparencyTransports() []transparencyTransport {
	const user, password, token = transparencySecret + "user", transparencySecret + "password", transparencySecret + "token"
	withTLS := kmontest.WithTLS(workload.TLS())
	authenticated := func(mechanism sasl.Mechanism, evidence string, more ...kmontest.Option) transparencyTransport {
		return transparencyTransport{
			name: mechanism.Name(), client: []kgo.Opt{kgo.SASL(mechanism)}, evidence: evidence, reauthenticates: true,
			cluster: append(more, kmontest.WithKfakeOptions(
				kfake.EnableSASL(), kfake.Superuser(mechanism.Name(), user, password),
				kfake.BrokerConfigs(map[string]string{"connections.max.reauth.ms": fmt.Sprint(transparencySessionMillis)}),
			)),
		}
	}
	release := func(name string, versions *kversion.Versions) transparencyTransport {
		fetch, _ := versions.LookupMaxKeyVersion(kmsg.Fetch.Int16())
		return transparencyTransport{
			name: "Kafka " + name, cluster: []kmontest.Option{kmontest.WithKfakeOptions(kfake.MaxVersions(versions))},
			evidence: fmt.Sprintf(`request Fetch {"Version":%d,`, fetch),
		}
	}
	// kfake would offer this request, yet serves no version of it that 2.1 has.
	oldest := kversion.V2_1_0()
	oldest.SetMaxKeyVersion(kmsg.OffsetForLeaderEpoch.Int16(), -1)

	return []transparencyTransport{
		{name: "plaintext", evidence: "connected tls=false"},
		{name: "TLS", cluster: []kmontest.Option{withTLS}, evidence: "connected tls=true"},
		authenticated(plain.Auth{User: user, Pass: password}.AsMechanism(), password, withTLS),
		authenticated(scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), "n="+user),
		{
			name: "OAUTHBEARER", client: []kgo.Opt{kgo.SASL(oauth.Auth{Token: token}.AsMechanism())},
			intercept: transparencyOAuth(token), evidence: "Bearer " + token, reauthenticates: true,
		},
		{name: "acks=0", producer: []kgo.Opt{kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite()}, evidence: `"Acks":0`},
		release("2.1", oldest),
		release("2.8", kversion.V2_8_0()),
		release("3.9", kversion.V3_9_0()),
	}
}

// transparencyOAuth stands in for the mechanism that kfake lacks.
func transparencyOAuth(token string) func(kmsg.Request) kmsg.Response {
	return func(request kmsg.Request) kmsg.Response {
		switch r := request.(type) {
		case *kmsg.SASLHandshakeRequest:
			return &kmsg.SASLHandshakeResponse{Version: r.Version, SupportedMechanisms: []string{"OAUTHBEARER"}}
		case *kmsg.SASLAuthenticateRequest:
			if !bytes.Contains(r.SASLAuthBytes, []byte("auth=Bearer "+token)) {
				return &kmsg.SASLAuthenticateResponse{Version: r.Version, ErrorCode: kerr.SaslAuthenticationFailed.Code}
			}
			return &kmsg.SASLAuthenticateResponse{Version: r.Version, SessionLifetimeMillis: transparencySessionMillis}
		}
		return nil
	}
}
