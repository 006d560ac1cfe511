package clientconfig

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Kafka ignores a listener's name in front of an address, as in SASL_SSL://host:9093.
var serverPattern = regexp.MustCompile(`^(?:[\w.%-]*://)?((?:[\w.-]+|\[[\w:.%-]+\]):(\d+))$`)

// Brokers returns bootstrap.servers, each as host:port.
func (f File) Brokers() ([]string, error) {
	list, err := f.get("bootstrap.servers")
	if err != nil {
		return nil, err
	}
	var brokers []string
	for i, server := range splitList(list) {
		match := serverPattern.FindStringSubmatch(server)
		if match == nil || !isPort(match[2]) {
			return nil, fmt.Errorf("entry %d of bootstrap.servers is not host:port, with no quotes or comment", i+1)
		}
		brokers = append(brokers, match[1])
	}
	return brokers, nil
}

func isPort(digits string) bool {
	_, err := strconv.ParseUint(digits, 10, 16)
	return err == nil
}

// A Protocol says which layers a connection has.
type Protocol struct{ TLS, SASL bool }

// Protocol returns security.protocol. Its default is PLAINTEXT, whatever else the file holds.
func (f File) Protocol() (Protocol, error) {
	const key = "security.protocol"
	name, err := f.get(key)
	if err != nil {
		return Protocol{}, err
	}
	_, isSet := f.values[key]
	if !isSet {
		return Protocol{}, nil
	}
	switch strings.ToUpper(name) {
	case "PLAINTEXT":
		return Protocol{}, nil
	case "SSL":
		return Protocol{TLS: true}, nil
	case "SASL_PLAINTEXT":
		return Protocol{SASL: true}, nil
	case "SASL_SSL":
		return Protocol{TLS: true, SASL: true}, nil
	default:
		return Protocol{}, errors.New(key + " is not PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL, with no quotes or comment")
	}
}
