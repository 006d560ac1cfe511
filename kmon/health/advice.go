package health

import "fmt"

// A Goal is what a client is tuned for. Goals can conflict, so a setting that is worth
// changing for one goal may be right for another.
type Goal string

// The goals.
const (
	Throughput   Goal = "throughput"
	Latency      Goal = "latency"
	Durability   Goal = "durability"
	Availability Goal = "availability"
)

// MarshalText writes the goal's name.
func (g Goal) MarshalText() ([]byte, error) { return []byte(g), nil }

// UnmarshalText reads a goal's name, as from a flag.
func (g *Goal) UnmarshalText(text []byte) error {
	switch goal := Goal(text); goal {
	case Throughput, Latency, Durability, Availability:
		*g = goal
		return nil
	}
	return fmt.Errorf("goal %q is not throughput, latency, durability or availability", text)
}

// Advice is one setting that is worth changing. Unlike a Finding, it does not say
// that anything is wrong now.
type Advice struct {
	// Code names the kind of advice, and its meaning never changes. Later releases may add codes.
	Code string `json:"code"`
	// Goals are those that the change would serve.
	Goals  []Goal `json:"goals"`
	Client string `json:"client"`
	Topic  string `json:"topic,omitempty"`

	// Option is the franz-go option to change, or empty for a topic's setting.
	Option string `json:"option,omitempty"`
	// KafkaName is the setting's name in the Java client, or on the topic.
	KafkaName string `json:"kafka_name"`
	// Evidence and Change are for people. Their wording may change.
	Evidence string `json:"evidence"`
	Change   string `json:"change"`
}
