// Package naming tells the Monitor whether the user has named a part's cluster, which the
// part's own package does not export.
package naming

// A Part is a cluster view, a canary or a Watcher. Its name is empty once it is closed.
type Part interface{ ClusterName() string }

// checks has one for each kind of part. It is complete once their packages are initialized.
var checks []func(Part) bool

// Register says how to ask one kind of part. It may be called only from an init function.
func Register[T Part](isGiven func(T) bool) {
	checks = append(checks, func(p Part) bool {
		part, ok := p.(T)
		return ok && isGiven(part)
	})
}

// IsGiven reports whether an open part has its name from WithClusterName.
func IsGiven(p Part) bool {
	for _, check := range checks {
		if check(p) {
			return true
		}
	}
	return false
}
