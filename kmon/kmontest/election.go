package kmontest

import (
	"bytes"
	"encoding/binary"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// An election checks the news that a connection's member has come to lead its
// group. When a leader is gone, kfake gives that news to every member, where
// Kafka picks one. The same join, sent again, gets the true answer.
type election struct {
	again chan request // for kfake to read

	mu       sync.Mutex
	join     request
	repeated bool
	leads    bool // a leader that stays in its group is not replaced
}

func (e *election) note(req request) {
	if req.key == kmsg.JoinGroup {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.join = req
		e.repeated = false
	}
}

// asksAgain reports whether the answer is withheld, since another will follow.
func (e *election) asksAgain(req requestHeader, answer []byte) bool {
	if req.key != kmsg.JoinGroup {
		return false
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	joined := kmsg.JoinGroupResponse{Version: req.version}
	led := e.leads
	e.leads = joined.ReadFrom(answer[answerBodyAt(&joined):]) == nil && joined.ErrorCode == 0 && joined.LeaderID == joined.MemberID
	if !e.leads || led || e.repeated || len(joined.Members) < 2 || joined.SkipAssignment {
		return false
	}
	again, ok := withMemberID(e.join, joined.MemberID)
	if ok {
		e.repeated = true
		e.again <- again
	}
	return ok
}

// withMemberID keeps a first join, which has none, from adding a second member.
func withMemberID(req request, id string) (request, bool) {
	join := kmsg.JoinGroupRequest{Version: req.version}
	bodyAt := req.bodyAt
	if join.IsFlexible() {
		bodyAt++ // empty header tags
	}
	if join.ReadFrom(req.frame[bodyAt:]) != nil {
		return req, false
	}
	join.MemberID = id
	req.frame = join.AppendTo(bytes.Clone(req.frame[:bodyAt]))
	binary.BigEndian.PutUint32(req.frame, uint32(len(req.frame)-sizeLen))
	return req, true
}
