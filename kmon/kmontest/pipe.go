package kmontest

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// socketBuffer is how many unread bytes make a writer wait.
const socketBuffer = 4 << 20

// A pipeEnd is one end of an in-memory connection. Unlike net.Pipe it buffers
// writes and gives TCP's errors. It waits only on a sync.Cond, which synctest
// counts as durably blocked.
type pipeEnd struct {
	addr net.Addr
	peer *pipeEnd

	changed       *sync.Cond   // shared with peer; its lock guards the fields below, at both ends
	unread        bytes.Buffer // written by peer
	closed        bool
	readDeadline  time.Time // zero means none
	writeDeadline time.Time // zero means none
}

func newPipe(clientAddr, serverAddr net.Addr) (client, server *pipeEnd) {
	changed := sync.NewCond(new(sync.Mutex))
	client = &pipeEnd{addr: clientAddr, changed: changed}
	server = &pipeEnd{addr: serverAddr, changed: changed, peer: client}
	client.peer = server
	return client, server
}

func (p *pipeEnd) Read(b []byte) (int, error) {
	p.changed.L.Lock()
	defer p.changed.L.Unlock()
	for {
		switch {
		case p.closed:
			return 0, p.opError("read", net.ErrClosed)
		case passed(p.readDeadline):
			return 0, p.opError("read", os.ErrDeadlineExceeded)
		case p.unread.Len() > 0:
			if p.unread.Len() >= socketBuffer {
				p.changed.Broadcast()
			}
			return p.unread.Read(b)
		case p.peer.closed:
			return 0, io.EOF
		}
		p.awaitChange(p.readDeadline)
	}
}

func (p *pipeEnd) Write(b []byte) (int, error) {
	p.changed.L.Lock()
	defer p.changed.L.Unlock()
	for {
		switch {
		case p.closed:
			return 0, p.opError("write", net.ErrClosed)
		case passed(p.writeDeadline):
			return 0, p.opError("write", os.ErrDeadlineExceeded)
		case p.peer.closed:
			return 0, p.opError("write", os.NewSyscallError("write", syscall.EPIPE))
		case p.peer.unread.Len() < socketBuffer:
			p.changed.Broadcast()
			return p.peer.unread.Write(b)
		}
		p.awaitChange(p.writeDeadline)
	}
}

func (p *pipeEnd) Close() error {
	return p.update(func() { p.closed = true })
}

func (p *pipeEnd) SetDeadline(t time.Time) error {
	return p.update(func() {
		p.readDeadline = t
		p.writeDeadline = t
	})
}

func (p *pipeEnd) SetReadDeadline(t time.Time) error {
	return p.update(func() { p.readDeadline = t })
}

func (p *pipeEnd) SetWriteDeadline(t time.Time) error {
	return p.update(func() { p.writeDeadline = t })
}

func (p *pipeEnd) LocalAddr() net.Addr  { return p.addr }
func (p *pipeEnd) RemoteAddr() net.Addr { return p.peer.addr }

func (p *pipeEnd) update(change func()) error {
	p.changed.L.Lock()
	defer p.changed.L.Unlock()
	if p.closed {
		return net.ErrClosed
	}
	change()
	p.changed.Broadcast()
	return nil
}

func (p *pipeEnd) awaitChange(deadline time.Time) {
	if !deadline.IsZero() {
		timer := time.AfterFunc(time.Until(deadline), func() {
			p.changed.L.Lock()
			defer p.changed.L.Unlock()
			p.changed.Broadcast()
		})
		defer timer.Stop()
	}
	p.changed.Wait()
}

func (p *pipeEnd) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Source: p.addr, Addr: p.peer.addr, Err: err}
}

func passed(deadline time.Time) bool {
	return !deadline.IsZero() && !time.Now().Before(deadline)
}
