// Package options deals with two kinds of option. [Read] and [Probe] return the
// [Settings] that a user gave to franz-go. [Apply] and the checks beside it validate
// what a user gives to kmon's own options.
package options
