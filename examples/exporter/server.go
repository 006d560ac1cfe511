package main

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const (
	readTimeout = 10 * time.Second
	// writeTimeout is above any scrape_timeout that a large cluster is likely to be given.
	writeTimeout = 2 * time.Minute
	// idleTimeout lets Prometheus keep its connection between scrapes.
	idleTimeout = 5 * time.Minute
	// shutdownTimeout is how long a scrape that is under way gets to finish.
	shutdownTimeout = 3 * time.Second
)

// serve returns nil once ctx has ended and every connection is closed.
func serve(ctx context.Context, listener net.Listener, handler http.Handler, log *slog.Logger) error {
	server := &http.Server{
		Handler:      handler,
		ReadTimeout:  readTimeout,
		WriteTimeout: writeTimeout,
		IdleTimeout:  idleTimeout,
		ErrorLog:     slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	finishing, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	if err := server.Shutdown(finishing); err != nil {
		log.Warn("closing connections that are still in use", "error", err)
	}
	return nil
}
