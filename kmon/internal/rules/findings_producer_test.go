package rules

import (
	"testing"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/internal/bridge/detail"
	"example.com/kmon/kmon/health"
)

func TestPromiseBlocked(t *testing.T) {
	runClientCases(t, health.PromiseBlocked, map[string]clientCase{
		"promises return": {},
		"one has not":     {sender: hooks.Sender{BlockedSince: ago(grace)}, want: "critical promise"},
	})
}

func TestTransactionStalled(t *testing.T) {
	failed := func(cause string) hooks.Sender { return hooks.Sender{Transaction: new(failure(cause))} }
	final := detail.Client{TransactionFinal: true, TransactionTimeout: time.Minute}
	runClientCases(t, health.TransactionStalled, map[string]clientCase{
		"no failure": {},
		"fenced":     {sender: hooks.Sender{Transaction: new(failure("PRODUCER_FENCED"))}, want: "critical PRODUCER_FENCED"},
		"fenced for good": {
			sender:  failed("PRODUCER_FENCED"),
			details: final,
			want:    "critical PRODUCER_FENCED",
			message: "The producer has been fenced, and no transaction has committed since. The cause is PRODUCER_FENCED.",
		},
		"another fatal error": {
			sender:  failed("INVALID_TXN_STATE"),
			details: final,
			want:    "critical INVALID_TXN_STATE",
			message: "A transaction has failed, and none has committed since. The cause is INVALID_TXN_STATE.",
		},
		"left open": {
			sender:  failed("transaction_open"),
			details: final,
			want:    "critical transaction_open",
			message: "A transaction is still open past its timeout of 1m0s, after which the broker aborts it.",
		},
		"timed out": {
			sender:  failed("transaction_timeout"),
			details: final,
			want:    "critical transaction_timeout",
			message: "No transaction has committed since one outlived its timeout of 1m0s.",
		},
	})
}

func TestProduceStalled(t *testing.T) {
	stalled := hooks.Failure{Cause: "NOT_ENOUGH_REPLICAS", Since: ago(grace), Topic: "orders", Partitions: []int32{3}, Broker: new(int32(2))}
	runClientCases(t, health.ProduceStalled, map[string]clientCase{
		"records are only buffered": {sender: hooks.Sender{BufferedRecords: 10}},
		"one partition": {
			sender:  hooks.Sender{Stalled: []hooks.Failure{stalled}},
			want:    "critical NOT_ENOUGH_REPLICAS",
			message: `Records that the client has accepted are not being acknowledged (topic "orders", partition 3, broker 2). The cause is NOT_ENOUGH_REPLICAS.`,
		},
	})
}

func TestProduceBufferFull(t *testing.T) {
	runClientCases(t, health.ProduceBufferFull, map[string]clientCase{
		"briefly":              {sender: hooks.Sender{FullSince: ago(grace - time.Second)}},
		"for the grace period": {sender: hooks.Sender{FullSince: ago(grace)}, want: "warning buffer_full"},
	})
}

func TestProduceRejected(t *testing.T) {
	rejecting := func(share *float64) hooks.Sender {
		return hooks.Sender{Rejected: []hooks.Rejection{{Failure: failure("INVALID_RECORD"), Share: share}}}
	}
	runClientCases(t, health.ProduceRejected, map[string]clientCase{
		"under half": {
			sender:  rejecting(new(0.125)),
			want:    "warning INVALID_RECORD",
			message: "12.5% of records are failing permanently. The cause is INVALID_RECORD.",
		},
		"half":             {sender: rejecting(new(0.5)), want: "critical INVALID_RECORD"},
		"an unknown share": {sender: rejecting(nil), want: "critical INVALID_RECORD"},
	})
}
