// Package estimate derives, from repeated readings of a partition's offsets, what
// no single reading shows: when a record was written ([Timeline]), whether a
// backlog keeps growing ([Trend]), how fast an offset moves ([Speed]), when
// retention will reach a consumer ([Retention]), and why a backlog grows ([Flow],
// [Throughput] and [Hot]).
//
// Each estimator is ready to use as a zero value, and is given readings in the
// order of their times through its Observe method. None does I/O, goes by the
// present time or is safe for concurrent use. Most are kept for every
// partition, so their memory is small and bounded.
package estimate
