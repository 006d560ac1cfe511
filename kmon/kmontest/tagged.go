//go:build synctests

package kmontest

const builtForVirtualTime = true
