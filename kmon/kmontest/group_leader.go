package kmontest

import (
	"bytes"
	"encoding/binary"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A leaderCheck works around a difference between kfake and Kafka. When a group's leader
// is gone, kfake tells every member that it is the new leader, where Kafka picks one.
// Sending the same JoinGroup again gets the true response. So when a connection's member
// is first told that it leads, that response is withheld and the request repeated.
type leaderCheck struct {
	rejoin chan request // holds the repeated request until kfake reads it

	mu       sync.Mutex // guards the fields below
	join     request    // the client's latest JoinGroup
	repeated bool       // join has been sent to kfake a second time
	leads    bool       // by the latest response; a leader that stays in its group is not replaced
}

func (l *leaderCheck) note(req request) {
	if req.key != kmsg.JoinGroup {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.join = req
	l.repeated = false
}

func (l *leaderCheck) latestJoin() request {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.join
}

// repeatsJoin reports whether it has sent the JoinGroup again. The response must then
// be withheld from the client, since another will follow.
func (l *leaderCheck) repeatsJoin(req requestHeader, response []byte) bool {
	if req.key != kmsg.JoinGroup {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	joined, succeeded := successfulJoin(req, response)
	ledBefore := l.leads
	l.leads = succeeded && joined.LeaderID == joined.MemberID

	becameLeader := l.leads && !ledBefore
	assignsToOthers := len(joined.Members) > 1 && !joined.SkipAssignment
	if !becameLeader || !assignsToOthers || l.repeated {
		return false
	}
	rejoin, ok := withMemberID(l.join, joined.MemberID)
	if ok {
		l.repeated = true
		l.rejoin <- rejoin
	}
	return ok
}

// withMemberID returns a JoinGroup with its member ID set. A member's first join has
// no ID, and repeating it unchanged would add a second member.
func withMemberID(req request, id string) (request, bool) {
	var join kmsg.JoinGroupRequest
	if req.decode(&join) != nil {
		return req, false
	}
	join.MemberID = id
	req.frame = join.AppendTo(bytes.Clone(req.header()))
	binary.BigEndian.PutUint32(req.frame, uint32(len(req.frame)-sizeLen))
	return req, true
}
