// Package integration holds the tests that need a real Apache Kafka cluster.
// They are skipped unless KMON_TEST_BROKERS holds its seed list:
//
//	export KMON_TEST_BROKERS=$(.ci/kafka start)
//	go test -count=1 ./internal/integration
//	.ci/kafka stop
//
// Some tests stop or freeze brokers, so no two top-level tests run in parallel.
package integration
