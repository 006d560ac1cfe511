package options

import (
	"fmt"
	"time"
)

// Positive checks the duration given to one of kmon's own options.
func Positive(option string, d time.Duration) error {
	if d <= 0 {
		return fmt.Errorf("%s: %v is not positive", option, d)
	}
	return nil
}
