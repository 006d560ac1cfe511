package rules

import (
	"testing"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
)

func TestBrokerUnreachable(t *testing.T) {
	runClientCases(t, health.BrokerUnreachable, map[string]clientCase{
		"all are reachable": {},
		"one broker": {
			brokers: hooks.Brokers{Unreachable: []hooks.Failure{{Cause: "dial_failed", Since: ago(grace), Broker: new(int32(2))}}},
			want:    "warning dial_failed",
			message: "The client keeps failing to connect (broker 2). The cause is dial_failed.",
		},
		"every broker": {
			brokers: hooks.Brokers{Unreachable: []hooks.Failure{failure("tls_failed")}, Isolated: true},
			want:    "critical tls_failed",
		},
	})
}

func TestThrottled(t *testing.T) {
	runClientCases(t, health.Throttled, map[string]clientCase{
		"no quota": {},
		"a quota":  {brokers: hooks.Brokers{Throttled: []hooks.Failure{failure("quota")}}, want: "warning quota"},
	})
}
