// Package gorules holds the style rules that golangci-lint runs through
// gocritic's ruleguard, which requires this package name. It is a module of its
// own, so that services which import kmon do not inherit its requirement.
//
// Each rule has examples in testdata/cases.go, which .ci/run checks.
package gorules

import "github.com/quasilyte/go-ruleguard/dsl"

// EffectInCondition refuses an if or a switch that also changes something. A
// pattern has no wildcard for an else branch, so each shape is listed, and an if
// that more than two "else if" follow is missed.
func EffectInCondition(m dsl.Matcher) {
	m.Match(
		`if $init; $_ { $*_ }`,
		`if $init; $_ { $*_ } else { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ } else { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ } else if $*_ { $*_ }`,
		`if $init; $_ { $*_ } else if $*_ { $*_ } else if $*_ { $*_ } else { $*_ }`,
		`switch $init; { $*_ }`,
		`switch $init; $_ { $*_ }`,
		`switch $init; $_.(type) { $*_ }`,
		`switch $init; $_ := $_.(type) { $*_ }`,
	).
		Where(!m["init"].Text.Matches(`^[\w, ]+ := `)).
		Report(`one statement does one thing: put "$init" on a line of its own`)
}

// UnrelatedDeclaration refuses an if that declares what its condition does not use.
func UnrelatedDeclaration(m dsl.Matcher) {
	m.Match(
		`if $name := $_; $cond { $*_ }`,
		`if $name := $_; $cond { $*_ } else { $*_ }`,
		`if $name := $_; $cond { $*_ } else if $*_ { $*_ }`,
		`if $name := $_; $cond { $*_ } else if $*_ { $*_ } else { $*_ }`,
	).
		Where(!m["cond"].Contains(`$name`)).
		Report(`one statement does one thing: the condition does not use $name`)
}

// SeveralAssignments refuses one statement that assigns several values. A swap
// needs to, and a test may declare its inputs together.
func SeveralAssignments(m dsl.Matcher) {
	m.Match(`$a, $b = $x, $y`).
		Where(m["a"].Text != m["y"].Text || m["b"].Text != m["x"].Text).
		Report(`one statement does one thing: assign $a and $b apart`)
	m.Match(`$_, $_, $_, $*_ = $_, $_, $_, $*_`).
		Report(`one statement does one thing: assign each value apart`)
	m.Match(`$_, $_, $*_ := $_, $_, $*_`).
		Where(!m.File().Name.Matches(`_test\.go$`)).
		Report(`one statement does one thing: declare each variable apart`)
}

// LongCondition refuses more than three operands of && and || in one expression.
func LongCondition(m dsl.Matcher) {
	m.Match(`$_ && $_`, `$_ || $_`).
		Where(m["$$"].Text.Matches(`(?s)((&&|\|\|).*){3}`)).
		Report(`a long condition gets a name: split this one into named parts`)
}
