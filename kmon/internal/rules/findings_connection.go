package rules

import (
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

var _ = clientFindings.Add(clientFinding{
	Code:       health.BrokerUnreachable,
	Rank:       10,
	Severities: []health.Severity{health.Warning, health.Critical},
	Wait:       finding.AlreadyWaited,
	Check:      checkBrokerUnreachable,
	Signals:    finding.BrokerOutage,
	Advice: "Check that the broker is running and that its advertised address can be reached from here. " +
		"Then check the client's TLS and SASL settings.",
})

func checkBrokerUnreachable(c *client) []finding.Condition {
	if c.Brokers.Isolated {
		return withSeverity(health.Critical, fromFailures(c.Brokers.Unreachable, "The client has no usable broker, and keeps failing to connect"))
	}
	return withSeverity(health.Warning, fromFailures(c.Brokers.Unreachable, "The client keeps failing to connect"))
}

var _ = clientFindings.Add(clientFinding{
	Code:       health.Throttled,
	Rank:       20,
	Severities: []health.Severity{health.Warning},
	Wait:       finding.AlreadyWaited,
	Check:      checkThrottled,
	Advice:     adviceOnQuota,
})

const adviceOnQuota = "Raise the quota for this user or client ID, or send and fetch less. Under a quota on request time, larger batches help too."

func checkThrottled(c *client) []finding.Condition {
	conditions := fromFailures(c.Brokers.Throttled, "A broker keeps throttling the client")
	if c.details().Uncompressed && c.details().SettledRecords > 0 {
		return withAdvice(adviceOnQuota+" The producer would also send less if it compressed its batches.", conditions)
	}
	return conditions
}
