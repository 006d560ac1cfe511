package finding

import (
	"fmt"
	"strings"
)

// AllProblems returns the problems of every catalogue in the program.
func AllProblems() []string {
	var all []string
	for _, c := range catalogues {
		all = append(all, c.Problems()...)
	}
	return all
}

// Problems describes each mistake in the definitions, and how to correct it.
func (c *Catalogue[In]) Problems() []string {
	var problems []string
	for i, d := range c.definitions {
		for _, problem := range append(d.problems(), c.orderProblems(i)...) {
			problems = append(problems, fmt.Sprintf("The definition of %q %s.", d.Code, problem))
		}
	}
	return problems
}

// problems returns the mistakes that show in one definition alone.
func (d *Definition[In]) problems() []string {
	var problems []string
	if d.Code == "" {
		problems = append(problems, "has no Code: declare a constant in kmon/health, and use it")
	}
	if len(d.Severities) == 0 {
		problems = append(problems, "has no Severities: list every severity that it can have")
	}
	if d.Wait == nil {
		problems = append(problems, "has no Wait: use finding.GracePeriod, StuckThreshold, Immediately or AlreadyWaited")
	}
	if d.Check == nil {
		problems = append(problems, "has no Check: name the function that returns its conditions")
	}
	if !strings.HasSuffix(d.Advice, ".") {
		problems = append(problems, "needs Advice: tell the operator what to do, in whole sentences that end with a full stop")
	}
	if d.Probe.FailsAfter != nil && !d.Local {
		problems = append(problems, "can fail the liveness probe but is not Local: a restart helps only with a fault in this process")
	}
	return problems
}

// orderProblems returns the mistakes in how the definition at i relates to the others.
func (c *Catalogue[In]) orderProblems(i int) []string {
	var problems []string
	d := c.definitions[i]
	if c.index(d.Code) != i {
		problems = append(problems, "is a duplicate: give it a code of its own, or return its conditions from the existing check")
	}
	for _, cause := range d.SymptomOf {
		switch position := c.index(cause); {
		case position < 0:
			problems = append(problems, fmt.Sprintf("is a symptom of %q, which is not in the same catalogue: remove it from SymptomOf", cause))
		case position >= i:
			problems = append(problems, fmt.Sprintf("and %q are symptoms of each other: remove one from the other's SymptomOf", cause))
		}
	}
	return problems
}
