package side

import (
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

const (
	defaultPort = "9092" // franz-go's
	// unnamed is the name of a cluster that has no seed which is safe to show.
	unnamed = "kafka"
)

var hostName = regexp.MustCompile(`^[a-z0-9._-]{1,200}$`)

// Name returns the least of the seeds, as host:port. Unlike the cluster's ID it is known
// while the cluster is down, and it does not depend on the order of the seeds.
func (c *Cluster) Name() string {
	var addresses []string
	for _, seed := range c.settings.Seeds {
		if address, ok := plainAddress(seed); ok {
			addresses = append(addresses, address)
		}
	}
	if len(addresses) == 0 {
		return unnamed
	}
	return slices.Min(addresses)
}

// plainAddress refuses a seed that is more than a host and a port. franz-go takes nearly
// any text for one, including a URL with a password in it.
func plainAddress(seed string) (address string, ok bool) {
	host, port, err := net.SplitHostPort(seed)
	if err != nil {
		host = strings.Trim(seed, "[]")
		port = defaultPort
	}
	host = strings.ToLower(host)
	ip, err := netip.ParseAddr(host)
	if err == nil {
		return net.JoinHostPort(ip.WithZone("").String(), port), true
	}
	return net.JoinHostPort(host, port), hostName.MatchString(host)
}
