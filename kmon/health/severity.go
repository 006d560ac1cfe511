package health

import "fmt"

// A Severity says how soon a finding needs a person. Greater is worse.
type Severity int

// The severities.
const (
	Info     Severity = iota // worth knowing; a healthy service may have these
	Warning                  // will do harm if it lasts
	Critical                 // work is not being done
)

// String returns info, warning or critical.
func (s Severity) String() string {
	switch {
	case s <= Info:
		return "info"
	case s == Warning:
		return "warning"
	default:
		return "critical"
	}
}

// MarshalText writes the severity's name.
func (s Severity) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a severity's name.
func (s *Severity) UnmarshalText(text []byte) error {
	for severity := Info; severity <= Critical; severity++ {
		if severity.String() == string(text) {
			*s = severity
			return nil
		}
	}
	return fmt.Errorf("severity %q is not info, warning or critical", text)
}
