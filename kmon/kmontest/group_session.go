package kmontest

import (
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// This file works around two differences between kfake and Kafka, both about the session of a
// classic member that waits for the answer to a JoinGroup or SyncGroup. Kafka suspends the
// session during that wait, and starts it anew with the answer.

// A session is what a heartbeat for a member needs to know.
type session struct {
	group            string
	memberID         string
	generation       int32
	timeout          time.Duration
	rebalanceTimeout time.Duration
}

// sessions holds the latest session of each member of a cluster. A connection cannot
// hold it, because a client may send each JoinGroup on a new one.
type sessions struct {
	mu       sync.Mutex // guards byMember
	byMember map[string]session
}

func (s *sessions) put(latest session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byMember[latest.memberID] = latest
}

func (s *sessions) get(memberID string) (session, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, ok := s.byMember[memberID]
	return found, ok
}

// noteSession remembers the session that a response begins, if it is to a successful JoinGroup.
func (c *brokerConn) noteSession(req requestHeader, response []byte) {
	joined, ok := successfulJoin(req, response)
	if !ok {
		return
	}
	var join kmsg.JoinGroupRequest
	if c.leaderCheck.latestJoin().decode(&join) != nil {
		return
	}
	c.broker.sessions.put(session{
		group:            join.Group,
		memberID:         joined.MemberID,
		generation:       joined.Generation,
		timeout:          time.Duration(join.SessionTimeoutMillis) * time.Millisecond,
		rebalanceTimeout: time.Duration(join.RebalanceTimeoutMillis) * time.Millisecond,
	})
}

// suspendSession keeps the sender of a JoinGroup or SyncGroup in its group until the answer. kfake
// would drop it without one, and give its partitions to others while it still works on them.
func (c *brokerConn) suspendSession(req request) {
	var (
		join     kmsg.JoinGroupRequest
		syncing  kmsg.SyncGroupRequest
		memberID string
	)
	switch {
	case req.key == kmsg.JoinGroup && req.decode(&join) == nil:
		memberID = join.MemberID
	case req.key == kmsg.SyncGroup && req.decode(&syncing) == nil:
		memberID = syncing.MemberID
	default:
		return
	}
	if s, ok := c.broker.sessions.get(memberID); ok {
		go c.heartbeatWhileWaiting(req.requestHeader, s)
	}
}

// heartbeatWhileWaiting stops at the rebalance timeout, since a control function may never answer.
func (c *brokerConn) heartbeatWhileWaiting(req requestHeader, s session) {
	for deadline := time.Now().Add(s.rebalanceTimeout); time.Now().Before(deadline); {
		select {
		case <-time.After(s.timeout / 3):
		case <-c.broker.closed:
			return
		}
		waiting := c.awaits(func(other requestHeader) bool { return other == req })
		if !waiting || !c.broker.heartbeat(s) {
			return
		}
	}
}

// heartbeat reports whether the session was extended.
func (b *broker) heartbeat(s session) bool {
	req := kmsg.HeartbeatRequest{Group: s.group, MemberID: s.memberID, Generation: s.generation}
	var resp kmsg.HeartbeatResponse
	err := b.withOwnConn(func(conn *ownConn) error { return conn.exchange(&req, &resp) })
	if err != nil {
		return false
	}
	return resp.ErrorCode == 0 || resp.ErrorCode == kerr.RebalanceInProgress.Code
}

// waitOutRebalance keeps a close from kfake until it has answered a JoinGroup or SyncGroup. If it
// knew, it might start no session with the answer, and the dead member would never be evicted.
func (c *brokerConn) waitOutRebalance() {
	rebalances := func(req requestHeader) bool { return req.key == kmsg.JoinGroup || req.key == kmsg.SyncGroup }
	for c.awaits(rebalances) {
		select {
		case <-c.answered:
		case <-c.broker.closed:
			return
		}
	}
}

func (c *brokerConn) awaits(matches func(requestHeader) bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.awaiting, matches)
}

func (c *brokerConn) noteAnswer() {
	select {
	case c.answered <- struct{}{}:
	default:
	}
}
