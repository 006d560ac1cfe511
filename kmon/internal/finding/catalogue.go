package finding

import (
	"cmp"
	"math"
	"slices"

	"example.com/kmon/kmon/health"
)

// A Catalogue holds the definitions whose checks take an In. Each definition adds
// itself while its package is initialized, so that no list of them has to be kept.
// After that a Catalogue is only read, and is safe for concurrent use.
type Catalogue[In any] struct {
	// definitions are by rank, with each cause moved before its symptoms.
	definitions []*Definition[In]
	// merge is nil if each condition is a finding of its own.
	merge func([]health.Finding) []health.Finding
}

// catalogues are all that NewCatalogue has made. Only package initialization writes it.
var catalogues []interface {
	Summaries() []Summary
	Problems() []string
}

// NewCatalogue returns an empty Catalogue that [AllSummaries] and [AllProblems]
// cover. Call it only to initialize a package-level variable.
func NewCatalogue[In any]() *Catalogue[In] {
	c := new(Catalogue[In])
	catalogues = append(catalogues, c)
	return c
}

// WithMerge sets a function that combines or limits the findings that one subject has
// of one code, and returns c. merge is never given an empty list, and may reorder and
// overwrite the one that it is given.
func (c *Catalogue[In]) WithMerge(merge func([]health.Finding) []health.Finding) *Catalogue[In] {
	c.merge = merge
	return c
}

// Add adds a definition. It returns a value so that it can be called at the top
// level of a file, beside the check:
//
//	var _ = clientFindings.Add(clientFinding{Code: health.Throttled, ...})
//
// A mistake in a definition never panics here, where it would stop every program
// that imports kmon. [Catalogue.Problems] describes it, and a test fails.
func (c *Catalogue[In]) Add(d Definition[In]) *Definition[In] {
	c.definitions = append(c.definitions, &d)
	slices.SortStableFunc(c.definitions, compareRanks)
	c.definitions = c.withCausesFirst()
	return &d
}

func compareRanks[In any](a, b *Definition[In]) int {
	byRank := cmp.Compare(cmp.Or(a.Rank, math.MaxInt), cmp.Or(b.Rank, math.MaxInt))
	return cmp.Or(byRank, cmp.Compare(a.Code, b.Code))
}

// withCausesFirst keeps the order of the definitions, except that it moves each
// cause before its first symptom.
func (c *Catalogue[In]) withCausesFirst() []*Definition[In] {
	ordered := make([]*Definition[In], 0, len(c.definitions))
	visited := make([]bool, len(c.definitions))
	var visit func(i int)
	visit = func(i int) {
		if i < 0 || visited[i] {
			return
		}
		visited[i] = true
		for _, cause := range c.definitions[i].SymptomOf {
			visit(c.index(cause))
		}
		ordered = append(ordered, c.definitions[i])
	}
	for i := range c.definitions {
		visit(i)
	}
	return ordered
}

// index returns the position of a code's first definition, or -1.
func (c *Catalogue[In]) index(code health.Code) int {
	return slices.IndexFunc(c.definitions, func(d *Definition[In]) bool { return d.Code == code })
}

// Definitions returns the definitions in order. The caller must not modify them.
func (c *Catalogue[In]) Definitions() []*Definition[In] { return c.definitions }

// Codes returns the codes in order. The result is the caller's own.
func (c *Catalogue[In]) Codes() []health.Code {
	var codes []health.Code
	for _, s := range c.Summaries() {
		codes = append(codes, s.Code)
	}
	return codes
}

// A Summary is the part of a definition that does not depend on its type of input.
type Summary struct {
	Code       health.Code
	SharedCode bool
	Severities []health.Severity
	Local      bool
}

// Summaries returns a summary of each definition, in order.
func (c *Catalogue[In]) Summaries() []Summary {
	summaries := make([]Summary, len(c.definitions))
	for i, d := range c.definitions {
		summaries[i] = Summary{Code: d.Code, SharedCode: d.SharedCode, Severities: d.Severities, Local: d.Local}
	}
	return summaries
}

// AllSummaries returns the summaries of every catalogue in the program.
func AllSummaries() []Summary {
	var all []Summary
	for _, c := range catalogues {
		all = append(all, c.Summaries()...)
	}
	return all
}
