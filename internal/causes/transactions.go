package causes

// Why transactions do not commit, where no Kafka error says it. A broker answers a
// transaction that has timed out with the same errors as a producer that was fenced.
const (
	// TransactionOpen means that one transaction is still open past its timeout.
	TransactionOpen = "transaction_open"
	// TransactionTimeout means that transactions have outlived their timeout, and none has committed since.
	TransactionTimeout = "transaction_timeout"
)
