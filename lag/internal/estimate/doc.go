// Package estimate derives, from repeated readings of a partition's offsets, what
// no single reading shows: when a record was written ([Timeline]), whether a
// backlog keeps growing ([Trend]), how fast an offset moves ([Speed]), and when
// retention will reach a consumer ([Retention]).
//
// Each estimator is ready to use as a zero value, and is given readings in the
// order of their times through its Observe method. None does I/O, goes by the
// present time or is safe for concurrent use. One of each is kept for every
// partition, so their memory is small and bounded.
package estimate
