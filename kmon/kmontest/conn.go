package kmontest

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	// readAhead is how many requests are read while an earlier one is held.
	readAhead = 64
	// maxUnanswered bounds what is kept of acks=0 produces, which get no answer.
	// kfake takes only two requests at a time, so nothing else is forgotten.
	maxUnanswered = 8
)

// A brokerConn is kfake's end of a connection, above TLS. It applies the rules
// to whole requests as kfake reads them and to whole answers as it writes them.
type brokerConn struct {
	net.Conn
	transport net.Conn // below TLS
	broker    *broker
	ended     context.Context // by either side
	end       context.CancelFunc
	requests  chan request
	unread    []byte // the rest of the request that kfake is reading
	brake     brake
	election  election

	mu         sync.Mutex
	clientID   string
	unanswered []requestHeader
}

func newBrokerConn(b *broker, transport net.Conn) *brokerConn {
	c := &brokerConn{Conn: transport, transport: transport, broker: b, requests: make(chan request, readAhead)}
	c.election.again = make(chan request, 1)
	c.brake.limit = connRetryLimit
	c.ended, c.end = context.WithCancel(context.Background())
	if b.tls != nil {
		c.Conn = tls.Server(transport, b.tls)
	}
	return c
}

// receive reads ahead of kfake, so that a client's hanging up is noticed while
// its request is held.
func (c *brokerConn) receive() {
	defer close(c.requests)
	defer c.end()
	for {
		req, err := readRequest(c.Conn)
		if err != nil {
			return
		}
		c.mu.Lock()
		c.clientID = req.clientID
		c.mu.Unlock()
		if kill := c.broker.rules.find(killing, c.broker.id, req.requestHeader); kill != nil {
			kill.hits.Add(1)
			c.Close()
			return
		}
		select {
		case c.requests <- req:
		case <-c.ended.Done():
			return
		}
	}
}

func (c *brokerConn) Read(b []byte) (int, error) {
	if len(c.unread) == 0 {
		req, ok := c.nextRequest()
		if !ok {
			return 0, io.EOF
		}
		c.expectAnswer(req.requestHeader)
		c.unread = req.frame
	}
	n := copy(b, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *brokerConn) nextRequest() (request, bool) {
	select {
	case req := <-c.election.again:
		return req, true
	case req, ok := <-c.requests:
		c.election.note(req)
		return req, ok && c.outlastSilence(req.requestHeader)
	}
}

// Write relies on kfake writing one whole answer at a time.
func (c *brokerConn) Write(answer []byte) (int, error) {
	req, ok := c.answered(answer)
	if !ok {
		return c.Conn.Write(answer)
	}
	if c.election.asksAgain(req, answer) {
		return len(answer), nil
	}
	// A long poll or a join may have begun before the silence did.
	if !c.outlastBrakes(req, answer) || !c.outlastDelay(req) || !c.outlastSilence(req) {
		return 0, net.ErrClosed
	}
	if _, err := c.Conn.Write(c.throttled(req, answer)); err != nil {
		return 0, err
	}
	return len(answer), nil
}

// Close sends no TLS goodbye, as a process that dies would not.
func (c *brokerConn) Close() error {
	c.end()
	c.broker.forget(c)
	return c.transport.Close()
}

// outlastSilence reports whether the connection is still open once no rule
// silences req.
func (c *brokerConn) outlastSilence(req requestHeader) bool {
	for {
		silence := c.broker.rules.find(silencing, c.broker.id, req)
		if silence == nil {
			return true
		}
		silence.hits.Add(1)
		select {
		case <-silence.lifted:
		case <-c.ended.Done():
			return false
		}
	}
}

func (c *brokerConn) outlastDelay(req requestHeader) bool {
	slow := c.broker.rules.find(slowing, c.broker.id, req)
	if slow == nil {
		return true
	}
	slow.hits.Add(1)
	return c.sleep(slow.duration, slow.lifted)
}

func (c *brokerConn) outlastBrakes(req requestHeader, answer []byte) bool {
	// Some errors are not staged, such as those for a topic that was deleted.
	if c.brake.busy(time.Now()) && fetchesNothing(req, answer) {
		c.broker.rules.failures.Add(1)
	}
	now := time.Now()
	failures := c.broker.rules.failures.Load()
	pause := max(c.brake.pause(now, failures), c.broker.brake.pause(now, failures))
	return pause == 0 || c.sleep(pause, nil)
}

// sleep reports whether the connection is still open after d, or when woken.
func (c *brokerConn) sleep(d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-c.ended.Done():
		return false
	}
	return true
}

func (c *brokerConn) throttled(req requestHeader, answer []byte) []byte {
	if quota := c.broker.rules.find(throttling, c.broker.id, req); quota != nil {
		if changed, ok := withThrottle(req, answer, quota.duration); ok {
			quota.hits.Add(1)
			return changed
		}
	}
	return answer
}

func (c *brokerConn) expectAnswer(req requestHeader) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.unanswered) == maxUnanswered {
		c.unanswered = slices.Delete(c.unanswered, 0, 1)
	}
	c.unanswered = append(c.unanswered, req)
}

func (c *brokerConn) answered(answer []byte) (requestHeader, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, req := range c.unanswered {
		if req.correlationID == correlationID(answer) {
			c.unanswered = slices.Delete(c.unanswered, 0, i+1)
			return req, true
		}
	}
	return requestHeader{}, false
}

func (c *brokerConn) client() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.clientID
}
