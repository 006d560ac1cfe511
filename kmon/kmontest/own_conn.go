package kmontest

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// ownUser is the name, and the password, of the superuser that sends the kit's own requests.
	ownUser = "kmontest"
	// ownConnTimeout ends the wait for a response that a control function holds back.
	ownConnTimeout = 10 * time.Second
)

// ownUsers lets the kit log in whatever users and ACLs the test sets up. kfake adds its
// default user only to a cluster that has no other, so that one is repeated here.
func ownUsers() []kfake.Opt {
	return []kfake.Opt{kfake.Superuser("PLAIN", ownUser, ownUser), kfake.User("SCRAM-SHA-256", "admin", "admin")}
}

// An ownConn carries the kit's own requests straight to kfake, past TLS and the connection
// faults. Each request is sent in the version that it has, so callers use the oldest.
type ownConn struct {
	net.Conn
	sent int32 // the number of requests, which is the next correlation ID
}

func (b *broker) connectOwn() (*ownConn, error) {
	client, server := newPipe(b.addr, b.addr)
	select {
	case b.accepted <- server:
		return &ownConn{Conn: client}, client.SetDeadline(time.Now().Add(ownConnTimeout))
	case <-b.closed:
		return nil, net.ErrClosed
	}
}

// withOwnConn calls use with a connection to a broker, on which the kit has logged in.
func (c *Cluster) withOwnConn(id int32, use func(*ownConn) error) error {
	for _, b := range c.allBrokers() {
		if b.id == id {
			return b.withOwnConn(use)
		}
	}
	return fmt.Errorf("no broker %d", id)
}

func (b *broker) withOwnConn(use func(*ownConn) error) error {
	conn, err := b.connectOwn()
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.logIn(); err != nil {
		return err
	}
	return use(conn)
}

// logIn does not ask whether SASL is on, because kfake accepts a login either way.
func (c *ownConn) logIn() error {
	handshake := kmsg.SASLHandshakeResponse{Version: 1}
	if err := c.exchange(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}, &handshake); err != nil {
		return err
	}
	var login kmsg.SASLAuthenticateResponse
	credentials := []byte("\x00" + ownUser + "\x00" + ownUser)
	if err := c.exchange(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: credentials}, &login); err != nil {
		return err
	}
	return kerr.ErrorForCode(cmp.Or(handshake.ErrorCode, login.ErrorCode))
}

// exchange sends req, and reads its response into resp.
func (c *ownConn) exchange(req kmsg.Request, resp kmsg.Response) error {
	frame, err := c.roundTrip(req)
	if err == nil {
		resp.SetVersion(req.GetVersion())
		err = resp.ReadFrom(frame[responseBodyAt(resp):])
	}
	if err != nil {
		return fmt.Errorf("kfake did not answer %s: %w", kmsg.NameForKey(req.Key()), err)
	}
	return nil
}

func (c *ownConn) roundTrip(req kmsg.Request) ([]byte, error) {
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID(ownUser)).AppendRequest(nil, req, c.sent)
	c.sent++
	if _, err := c.Write(frame); err != nil {
		return nil, err
	}
	prefix := make([]byte, sizeLen)
	if _, err := io.ReadFull(c, prefix); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(prefix)
	if size > maxRequestSize {
		return nil, errors.New("its response is not in the Kafka protocol")
	}
	response := make([]byte, sizeLen+size)
	copy(response, prefix)
	_, err := io.ReadFull(c, response[sizeLen:])
	return response, err
}
