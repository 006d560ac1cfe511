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
	// maxAwaiting bounds the list of requests that await a response, in which produces
	// with acks=0 would otherwise pile up. kfake takes only two requests at a time, so
	// the bound never drops a request that will get a response.
	maxAwaiting = 8
)

// A brokerConn is kfake's end of a connection, above TLS. It applies the connection
// faults to whole requests as kfake reads them, and to whole responses as it writes them.
type brokerConn struct {
	net.Conn
	transport   net.Conn // below TLS
	broker      *broker
	ended       context.Context // done once either side has closed the connection
	end         context.CancelFunc
	requests    chan request  // read from the client, and not yet by kfake
	unread      []byte        // the rest of the request that kfake is reading; only Read uses it
	answered    chan struct{} // signals that a request has left awaiting
	retries     retryLimiter
	leaderCheck leaderCheck

	mu       sync.Mutex      // guards the fields below
	clientID string          // of the latest request; empty before the first
	awaiting []requestHeader // given to kfake, with no response yet; oldest first
}

func newBrokerConn(b *broker, transport net.Conn) *brokerConn {
	c := &brokerConn{Conn: transport, transport: transport, broker: b, requests: make(chan request, readAhead)}
	c.answered = make(chan struct{}, 1)
	c.leaderCheck.rejoin = make(chan request, 1)
	c.retries.limit = connRetryLimit
	c.ended, c.end = context.WithCancel(context.Background())
	if b.tls != nil {
		c.Conn = tls.Server(transport, b.tls)
	}
	return c
}

// receive reads requests ahead of kfake, so that it notices when a client closes the
// connection while a fault holds its request.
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
		if kill := c.broker.faults.find(killing, c.broker.id, req.requestHeader); kill != nil {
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
			c.Close()
			c.waitOutRebalance()
			return 0, io.EOF
		}
		c.expectResponse(req.requestHeader)
		c.suspendSession(req)
		c.unread = req.frame
	}
	n := copy(b, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *brokerConn) nextRequest() (request, bool) {
	select {
	case req := <-c.leaderCheck.rejoin:
		return req, true
	case req, ok := <-c.requests:
		c.leaderCheck.note(req)
		return req, ok && c.waitOutSilence(req.requestHeader)
	}
}

// Write applies the faults to a response. It relies on kfake writing one whole response at a time.
func (c *brokerConn) Write(response []byte) (int, error) {
	req, ok := c.takeRequestOf(response)
	if !ok {
		return c.Conn.Write(response)
	}
	c.noteSession(req, response)
	if c.leaderCheck.repeatsJoin(req, response) {
		return len(response), nil
	}
	// Silence is checked again, because a long poll or a join may have begun before it did.
	if !c.waitOutRetryLimit(req, response) || !c.waitOutDelay(req) || !c.waitOutSilence(req) {
		return 0, net.ErrClosed
	}
	changed := c.corrupted(req, withKnownEpochs(req, response))
	if _, err := c.Conn.Write(c.throttled(req, changed)); err != nil {
		return 0, err
	}
	return len(response), nil
}

// Close sends no TLS close_notify alert, just as a process that dies sends none.
func (c *brokerConn) Close() error {
	c.end()
	c.broker.forget(c)
	return c.transport.Close()
}

// waitOutSilence waits until no fault silences req. Like the other waits, it
// reports whether the connection is still open.
func (c *brokerConn) waitOutSilence(req requestHeader) bool {
	for {
		silence := c.broker.faults.find(silencing, c.broker.id, req)
		if silence == nil {
			return true
		}
		silence.hits.Add(1)
		select {
		case <-silence.removed:
		case <-c.ended.Done():
			return false
		}
	}
}

func (c *brokerConn) waitOutDelay(req requestHeader) bool {
	slow := c.broker.faults.find(slowing, c.broker.id, req)
	if slow == nil {
		return true
	}
	slow.hits.Add(1)
	return c.sleep(slow.duration, slow.removed)
}

func (c *brokerConn) waitOutRetryLimit(req requestHeader, response []byte) bool {
	// Some errors are not staged, such as those for a topic that was deleted. They
	// show as a run of empty fetches at one instant.
	if c.retries.busy(time.Now()) && fetchesNothing(req, response) {
		c.broker.faults.failures.Add(1)
	}
	now := time.Now()
	failures := c.broker.faults.failures.Load()
	connDelay := c.retries.delay(now, failures)
	brokerDelay := c.broker.retries.delay(now, failures)
	loopDelay := c.broker.faults.loops.delay(now, c.broker, req, response)
	delay := max(connDelay, brokerDelay, loopDelay)
	return delay == 0 || c.sleep(delay, nil)
}

// sleep waits for d or until wake is closed, and reports whether the connection is still open.
func (c *brokerConn) sleep(d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-time.After(d):
	case <-wake:
	case <-c.ended.Done():
		return false
	}
	return true
}

func (c *brokerConn) throttled(req requestHeader, response []byte) []byte {
	if quota := c.broker.faults.find(throttling, c.broker.id, req); quota != nil {
		if changed, ok := withThrottle(req, response, quota.duration); ok {
			quota.hits.Add(1)
			return changed
		}
	}
	return response
}

func (c *brokerConn) corrupted(req requestHeader, response []byte) []byte {
	for _, corruption := range c.broker.faults.findAll(corrupting, c.broker.id, req) {
		if changed, ok := withBadCRC(req, response, corruption.batch); ok {
			corruption.hits.Add(1)
			response = changed
		}
	}
	return response
}

func (c *brokerConn) expectResponse(req requestHeader) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.awaiting) == maxAwaiting {
		c.awaiting = slices.Delete(c.awaiting, 0, 1)
	}
	c.awaiting = append(c.awaiting, req)
}

// takeRequestOf finds the request that a response belongs to, and forgets it
// along with any older ones, which will get no response.
func (c *brokerConn) takeRequestOf(response []byte) (requestHeader, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, req := range c.awaiting {
		if req.correlationID == correlationID(response) {
			c.awaiting = slices.Delete(c.awaiting, 0, i+1)
			c.noteAnswer()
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
