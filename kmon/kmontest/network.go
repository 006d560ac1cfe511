package kmontest

import (
	"context"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
)

// A network carries connections to the brokers.
type network interface {
	listen(address string) (net.Listener, error)
	dial(ctx context.Context, address string) (net.Conn, error)
}

// loopback is the network that a cluster uses in real time.
type loopback struct{}

func (loopback) listen(address string) (net.Listener, error) {
	return net.Listen("tcp", address)
}

func (loopback) dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

const (
	firstBrokerPort = 9092
	firstClientPort = 32768
)

// memoryNetwork is the network that a cluster uses in virtual time, where the clock
// would stand still while a goroutine waited on a real socket.
type memoryNetwork struct {
	mu        sync.Mutex // guards the fields below
	listeners map[netip.AddrPort]*memoryListener
	picked    uint16 // how many ports have been chosen for listeners that asked for port 0
	dialed    uint16 // how many dials there have been, which gives each a client port
}

func newMemoryNetwork() *memoryNetwork {
	return &memoryNetwork{listeners: make(map[netip.AddrPort]*memoryListener)}
}

func (n *memoryNetwork) listen(address string) (net.Listener, error) {
	addr, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if addr.Port() == 0 {
		addr = netip.AddrPortFrom(addr.Addr(), firstBrokerPort+n.picked)
		n.picked++
	}
	if n.listeners[addr] != nil {
		return nil, &net.OpError{Op: "listen", Net: "tcp", Addr: net.TCPAddrFromAddrPort(addr), Err: syscall.EADDRINUSE}
	}
	l := &memoryListener{network: n, addr: addr, arrivals: make(chan net.Conn), closed: make(chan struct{})}
	n.listeners[addr] = l
	return l, nil
}

func (n *memoryNetwork) dial(ctx context.Context, address string) (net.Conn, error) {
	addr, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: err}
	}
	failed := func(err error) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: net.TCPAddrFromAddrPort(addr), Err: err}
	}
	if err := ctx.Err(); err != nil {
		return failed(err)
	}

	n.mu.Lock()
	l := n.listeners[addr]
	n.dialed++
	from := netip.AddrPortFrom(addr.Addr(), firstClientPort+n.dialed%firstClientPort)
	n.mu.Unlock()

	if l != nil {
		client, server := newPipe(net.TCPAddrFromAddrPort(from), l.Addr())
		select {
		case l.arrivals <- server:
			return client, nil
		case <-ctx.Done():
			return failed(ctx.Err())
		case <-l.closed:
		}
	}
	return failed(os.NewSyscallError("connect", syscall.ECONNREFUSED))
}

type memoryListener struct {
	network  *memoryNetwork
	addr     netip.AddrPort
	arrivals chan net.Conn
	closed   chan struct{}
}

func (l *memoryListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.arrivals:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *memoryListener) Close() error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.network.listeners[l.addr] != l {
		return net.ErrClosed
	}
	delete(l.network.listeners, l.addr)
	close(l.closed)
	return nil
}

func (l *memoryListener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.addr) }
