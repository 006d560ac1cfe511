package connect

import (
	"errors"
	"regexp"
)

// CheckTopic returns an error for a topic name that Kafka would refuse.
func CheckTopic(name string) error {
	if name == "." || name == ".." || !regexp.MustCompile(`^[\w.-]{1,249}$`).MatchString(name) {
		return errors.New(`a topic's name is 1 to 249 letters, digits, dots, dashes and underscores, and not "." or ".."`)
	}
	return nil
}
