// Package plural writes a number with its noun.
package plural

import "strconv"

// Count returns a number with a regular noun, as in "1 broker" or "3 brokers".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return strconv.Itoa(n) + " " + noun + "s"
}
