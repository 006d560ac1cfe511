package wire

import (
	"crypto/tls"
	"net"
	"sync"
)

// Observe wraps a connection that has not been used yet. Every byte, deadline
// and error passes through unchanged.
//
// The result has a NetConn method that returns inner and, if inner is a TLS
// connection, its ConnectionState method.
func Observe(inner net.Conn, o Observer) net.Conn {
	c := &conn{Conn: inner}
	c.exchange.init(o)
	if secure, ok := inner.(tlsState); ok {
		return tlsConn{c, secure}
	}
	return c
}

// Identify tells an observed connection the ID of its broker, which a dialer is
// not told. It reports false if the connection is not an observed one.
func Identify(c net.Conn, broker int32) bool {
	observed, ok := c.(interface{ identify(int32) })
	if ok {
		observed.identify(broker)
	}
	return ok
}

type tlsState interface {
	ConnectionState() tls.ConnectionState
}

type tlsConn struct {
	*conn
	tlsState
}

type conn struct {
	net.Conn

	mu       sync.Mutex // guards the fields below; never held across I/O
	ended    bool       // no longer followed
	exchange exchange
}

// NetConn returns the connection that the client's own dialer gave.
func (c *conn) NetConn() net.Conn { return c.Conn }

func (c *conn) identify(broker int32) {
	c.follow(func(e *exchange) bool { e.broker = broker; return true })
}

func (c *conn) Write(p []byte) (int, error) {
	var unacked bool
	c.follow(func(e *exchange) bool {
		framed := e.takeSingleRequest(p) || e.out.feed(p)
		unacked = len(e.unacked) > 0
		return framed
	})
	n, err := c.Conn.Write(p)
	if unacked {
		c.follow(func(e *exchange) bool { e.written(err == nil); return true })
	}
	return n, err
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.follow(func(e *exchange) bool { return e.takeSingleAnswer(p[:n]) || e.in.feed(p[:n]) })
	}
	return n, err
}

func (c *conn) Close() error {
	c.follow(func(e *exchange) bool { e.closing(); return true })
	err := c.Conn.Close()
	c.follow(func(e *exchange) bool {
		// No write can succeed from here on, so only an open request can still be answered.
		if len(e.pending) == 0 && len(e.unacked) == 0 {
			c.end("")
		}
		return true
	})
	return err
}

// follow runs f unless the connection has ended. If f panics, or reports that it no
// longer knows where frames begin, the observation ends. Nothing that goes wrong in
// here may reach the client.
func (c *conn) follow(f func(*exchange) (framed bool)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return
	}
	defer func() {
		if recover() != nil {
			c.end(Panicked)
		}
	}()
	if !f(&c.exchange) {
		c.end(Malformed)
	}
}

// end stops following the connection, and abandons its open requests. missed is
// empty if the connection was simply closed.
func (c *conn) end(missed Reason) {
	c.ended = true
	observer := c.exchange.observer
	open := c.exchange.openRequests()
	c.exchange = exchange{}
	if missed != "" {
		contain(func() { observer.Missed(UnknownKey, missed) })
	}
	abandon(observer, open)
}

// contain stops a panic, so that an observer that panics in one call still gets the others.
func contain(call func()) {
	defer func() { _ = recover() }()
	call()
}
