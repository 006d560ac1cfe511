package options

import (
	"fmt"
	"time"
)

// Threshold checks the duration given to one of kmon's own options.
func Threshold(option string, d time.Duration) error {
	if d <= 0 {
		return fmt.Errorf("%s: %v is not positive", option, d)
	}
	return HasUnit(option, d)
}

// HasUnit refuses a positive duration under 1 ms. Nothing about Kafka can be judged
// that fast, so it is a bare number, such as the milliseconds of a Java setting.
func HasUnit(option string, d time.Duration) error {
	if d > 0 && d < time.Millisecond {
		return fmt.Errorf("%s: %v is less than 1ms; a number without a unit counts nanoseconds, so write %d * time.Millisecond or %[3]d * time.Second",
			option, d, int64(d))
	}
	return nil
}

// NotNegative checks a duration for which 0 is allowed.
func NotNegative(option string, d time.Duration) error {
	if d < 0 {
		return fmt.Errorf("%s: %v is negative", option, d)
	}
	return HasUnit(option, d)
}

// Between checks a duration that has a range, with both ends included.
func Between(option string, d, shortest, longest time.Duration) error {
	if err := HasUnit(option, d); err != nil {
		return err
	}
	if d < shortest || d > longest {
		return fmt.Errorf("%s: %v is not between %v and %v", option, d, shortest, longest)
	}
	return nil
}
