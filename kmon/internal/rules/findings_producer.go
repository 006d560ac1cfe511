package rules

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"example.com/kmon/internal/causes"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/finding"
)

var _ = clientFindings.Add(clientFinding{
	Code:       health.PromiseBlocked,
	Rank:       30,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.AlreadyWaited,
	Check:      checkPromiseBlocked,
	Local:      true,
	Probe: finding.Probe[*client]{
		FailsAfter: stuckThreshold,
		ExcusedBy:  []finding.KafkaFault{finding.BrokerOutage},
	},
	Advice: "A promise must not block, call Flush or produce synchronously. " +
		"The location names the line; without one, look under finishPromises in a goroutine dump.",
})

func checkPromiseBlocked(c *client) []finding.Condition {
	return since(c.Sender.BlockedSince, "promise",
		"Records have been acknowledged or have failed, but one produce promise has not returned and holds up all the others.")
}

var _ = clientFindings.Add(clientFinding{
	Code:       health.TransactionStalled,
	Rank:       40,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.AlreadyWaited,
	Check:      checkTransactionStalled,
	SymptomOf:  []health.Code{health.BrokerUnreachable},
	Signals:    finding.CommitOutage,
	Advice: "Check the transaction coordinator and the __transaction_state topic. " +
		"Make sure that no other process uses this transactional ID.",
})

func checkTransactionStalled(c *client) []finding.Condition {
	failure := c.Sender.Transaction
	if failure == nil || !c.details().TransactionFinal {
		return fromFailure(failure, "The client keeps failing to begin or end a transaction")
	}
	condition := failureCondition(*failure, "A transaction has failed, and none has committed since")
	// The application is not waiting for Kafka, so it has no excuse for a hang. And a
	// transaction that outlives its timeout is what a hang leads to, never its cause.
	condition.SignalsNothing = true
	condition.ExplainsNothing = failure.Cause == causes.TransactionOpen || failure.Cause == causes.TransactionTimeout
	switch failure.Cause {
	case causes.TransactionOpen:
		condition.Message = fmt.Sprintf("A transaction is still open past its timeout of %v, after which the broker aborts it.",
			c.details().TransactionTimeout)
		condition.Advice = "Take a goroutine dump to see why the application does not end the transaction. " +
			"Its records are lost unless they are produced again in a new one."
	case causes.TransactionTimeout:
		condition.Message = fmt.Sprintf("No transaction has committed since one outlived its timeout of %v.", c.details().TransactionTimeout)
		condition.Advice = "Do less work in each transaction, for example with PollRecords, or raise kgo.TransactionTimeout. " +
			"The broker reports a timeout as if the producer had been fenced, so the client may have to be replaced."
	case kerr.ProducerFenced.Message, kerr.InvalidProducerEpoch.Message:
		condition.Message = fmt.Sprintf("The producer has been fenced, and no transaction has committed since. The cause is %s.", failure.Cause)
		condition.Advice = "Make sure that no other process uses this transactional ID. " +
			"Then close the client and build a new one, because a fenced client fails every transaction."
	default:
		condition.Advice = "Check the error that the application got, the ACLs of the transactional ID, its topics and its group, " +
			"and that no other process uses the ID. If BeginTransaction fails, close the client and build a new one."
	}
	return one(condition)
}

var _ = clientFindings.Add(clientFinding{
	Code:       health.ProduceStalled,
	Rank:       50,
	Severities: []health.Severity{health.Critical},
	Wait:       finding.AlreadyWaited,
	Check:      checkProduceStalled,
	SymptomOf:  []health.Code{health.BrokerUnreachable, health.TransactionStalled},
	Signals:    finding.BrokerOutage,
	Advice:     "Check the partitions' leader and in-sync replicas. Do not restart this process, because its buffered records would be lost.",
})

func checkProduceStalled(c *client) []finding.Condition {
	return fromFailures(c.Sender.Stalled, "Records that the client has accepted are not being acknowledged")
}

var _ = clientFindings.Add(clientFinding{
	Code:       health.ProduceBufferFull,
	Rank:       60,
	Severities: []health.Severity{health.Warning},
	Wait:       finding.GracePeriod,
	Check:      checkProduceBufferFull,
	SymptomOf:  []health.Code{health.PromiseBlocked, health.ProduceStalled, health.Throttled},
	Advice: "Records are produced faster than they are acknowledged. " +
		"Check the round-trip time of Produce requests, batching and compression before you raise the buffer's limit.",
})

func checkProduceBufferFull(c *client) []finding.Condition {
	return since(c.Sender.FullSince, "buffer_full", "The produce buffer has stayed above 90% of its limit.")
}

var _ = clientFindings.Add(clientFinding{
	Code:       health.ProduceRejected,
	Rank:       70,
	Severities: []health.Severity{health.Critical, health.Warning},
	Wait:       finding.AlreadyWaited,
	Check:      checkProduceRejected,
	SymptomOf:  []health.Code{health.BrokerUnreachable, health.TransactionStalled, health.ProduceStalled, health.ProduceBufferFull},
	Advice: "These records are lost unless the application produces them again. " +
		"Check the topic's ACLs, its size limit and its validation of records.",
})

// criticalRejectedShare is the share of a topic's records whose failure is critical.
// A share that is unknown counts as critical too.
const criticalRejectedShare = 0.5

func checkProduceRejected(c *client) []finding.Condition {
	var conditions []finding.Condition
	for _, rejection := range c.Sender.Rejected {
		what := "Records are failing permanently"
		severity := health.Critical
		if share := rejection.Share; share != nil {
			what = fmt.Sprintf("%.3g%% of records are failing permanently", *share*100)
			if *share < criticalRejectedShare {
				severity = health.Warning
			}
		}
		condition := failureCondition(rejection.Failure, what)
		condition.Severity = severity
		conditions = append(conditions, condition)
	}
	return conditions
}
