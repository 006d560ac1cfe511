// Package kmon is the root of the kmon module and exports nothing.
package kmon
