//go:build !synctests

package kmontest

const builtForVirtualTime = false
