package main

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"
)

// parseLoopback accepts only an address on this machine, because the Report
// shows topics, groups and hosts to whoever asks.
func parseLoopback(address string) (netip.AddrPort, error) {
	if port, ok := strings.CutPrefix(address, "localhost:"); ok {
		address = "127.0.0.1:" + port
	}
	parsed, err := netip.ParseAddrPort(address)
	if err != nil || !parsed.Addr().IsLoopback() {
		return netip.AddrPort{}, errors.New("want a loopback address and a port, such as localhost:8080")
	}
	return parsed, nil
}

// server has the Monitor's handler at / and Prometheus metrics at /metrics.
type server struct {
	http  http.Server
	url   string
	ended chan error
}

func startServer(address netip.AddrPort, monitor, metrics http.Handler) (*server, error) {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(address))
	if err != nil {
		return nil, fmt.Errorf("-listen: %w", err)
	}
	routes := http.NewServeMux()
	routes.Handle("/", monitor)
	routes.Handle("/metrics", metrics)
	s := &server{
		http:  http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second},
		url:   "http://" + listener.Addr().String(),
		ended: make(chan error, 1),
	}
	go func() { s.ended <- s.http.Serve(listener) }()
	return s, nil
}

func (s *server) String() string { return fmt.Sprintf("Serving %[1]s/ and %[1]s/metrics", s.url) }

// close returns the error that stopped the server early, if one did.
func (s *server) close() error {
	s.http.Close()
	if err := <-s.ended; !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving %s: %w", s.url, err)
	}
	return nil
}
