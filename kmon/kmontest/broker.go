package kmontest

import (
	"crypto/tls"
	"net"
	"sync"
)

// A broker is the net.Listener that kfake sees for one node. It outlives the
// socket under it, which is closed for as long as dials are to be refused.
type broker struct {
	id       int32
	addr     net.Addr // stays the same when the socket is reopened
	network  network
	tls      *tls.Config // nil for plain text
	faults   *connFaults // shared by the cluster's brokers
	sessions *sessions   // shared too
	retries  retryLimiter
	accepted chan net.Conn // passes new connections to kfake's Accept
	closed   chan struct{} // closed by Close, under mu

	mu       sync.Mutex   // guards the fields below
	socket   net.Listener // nil while dials are refused
	refusals int          // faults may overlap, and the last to end reopens the socket
	conns    map[*brokerConn]struct{}
}

func newBroker(id int32, address string, network network, tls *tls.Config, faults *connFaults, sessions *sessions) (*broker, error) {
	socket, err := network.listen(address)
	if err != nil {
		return nil, err
	}
	b := &broker{
		id:       id,
		addr:     socket.Addr(),
		network:  network,
		tls:      tls,
		faults:   faults,
		sessions: sessions,
		retries:  retryLimiter{limit: brokerRetryLimit},
		accepted: make(chan net.Conn),
		closed:   make(chan struct{}),
		socket:   socket,
		conns:    make(map[*brokerConn]struct{}),
	}
	go b.serve(socket)
	return b, nil
}

func (b *broker) serve(socket net.Listener) {
	for {
		transport, err := socket.Accept()
		if err != nil {
			return
		}
		conn := newBrokerConn(b, transport)
		if !b.track(conn, socket) {
			conn.Close()
			return
		}
		go conn.receive()
		select {
		case b.accepted <- conn:
		case <-b.closed:
		}
	}
}

// track adds a connection to the open ones. It reports false, and does not add it,
// if the socket that accepted it has been closed in the meantime.
func (b *broker) track(conn *brokerConn, from net.Listener) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.socket != from {
		return false
	}
	b.conns[conn] = struct{}{}
	return true
}

func (b *broker) forget(conn *brokerConn) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.conns, conn)
}

func (b *broker) openConns() []*brokerConn {
	b.mu.Lock()
	defer b.mu.Unlock()
	conns := make([]*brokerConn, 0, len(b.conns))
	for conn := range b.conns {
		conns = append(conns, conn)
	}
	return conns
}

func (b *broker) connCount() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.conns)
}

// refuse closes the socket and every connection, and returns the number of connections.
func (b *broker) refuse() (dropped int) {
	b.mu.Lock()
	b.refusals++
	if b.socket != nil {
		b.socket.Close()
		b.socket = nil
	}
	b.mu.Unlock()

	conns := b.openConns()
	for _, conn := range conns {
		conn.Close()
	}
	return len(conns)
}

// endRefusal undoes one call to refuse. The last one reopens the socket.
func (b *broker) endRefusal() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.refusals--
	if b.refusals > 0 {
		return nil
	}
	socket, err := b.network.listen(b.addr.String())
	if err != nil {
		return err
	}
	b.socket = socket
	go b.serve(socket)
	return nil
}

func (b *broker) Accept() (net.Conn, error) {
	select {
	case conn := <-b.accepted:
		return conn, nil
	case <-b.closed:
		return nil, net.ErrClosed
	}
}

// Close refuses dials for good. kfake calls it more than once.
func (b *broker) Close() error {
	b.refuse()
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.isClosed() {
		close(b.closed)
	}
	return nil
}

func (b *broker) isClosed() bool {
	select {
	case <-b.closed:
		return true
	default:
		return false
	}
}

func (b *broker) Addr() net.Addr { return b.addr }
