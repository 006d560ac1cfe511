package wire

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// requestLayout returns nil for a request that is not walked.
func requestLayout(key kmsg.Key) *layout {
	switch key {
	case kmsg.Produce:
		return produceRequests
	case kmsg.Fetch:
		return fetchRequests
	case kmsg.ShareFetch:
		return shareFetchRequests
	}
	return nil
}

// answerLayout returns nil for an answer that is not walked.
func answerLayout(key kmsg.Key) *layout {
	switch key {
	case kmsg.Produce:
		return produceAnswers
	case kmsg.Fetch:
		return fetchAnswers
	case kmsg.ShareFetch:
		return shareFetchAnswers
	case kmsg.Metadata:
		return metadataAnswers
	}
	return nil
}

// decoded reports whether kmsg decodes the key's messages. These are the
// requests that a client makes by itself; an admin request's errors go straight
// to its caller, and its body may hold secrets.
func decoded(key kmsg.Key) bool {
	switch key {
	case kmsg.FindCoordinator, kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup,
		kmsg.ConsumerGroupHeartbeat, kmsg.ShareGroupHeartbeat, kmsg.ShareAcknowledge,
		kmsg.OffsetCommit, kmsg.OffsetFetch, kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch,
		kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn:
		return true
	}
	return false
}

// ErrorCode returns the first error code in the answer, at whatever depth, or 0.
func (a *Answer) ErrorCode() int16 { return a.ErrorCodeExcept(nil) }

// ErrorCodeExcept is like ErrorCode, but passes over the given codes.
func (a *Answer) ErrorCodeExcept(ignored []int16) int16 {
	if a.Message != nil {
		return errorCode(a.Message, ignored)
	}
	if isError(a.Err, ignored) {
		return a.Err
	}
	for i := range a.Topics {
		t := &a.Topics[i]
		if isError(t.Err, ignored) {
			return t.Err
		}
		for j := range t.Partitions {
			p := &t.Partitions[j]
			if isError(p.AcknowledgeErr, ignored) {
				return p.AcknowledgeErr
			}
			if isError(p.Err, ignored) {
				return p.Err
			}
		}
	}
	return 0
}

func isError(code int16, ignored []int16) bool { return code != 0 && !slices.Contains(ignored, code) }

func errorCode(message kmsg.Response, ignored []int16) (code int16) {
	see := func(c int16) {
		if code == 0 && isError(c, ignored) {
			code = c
		}
	}
	switch m := message.(type) {
	case *kmsg.JoinGroupResponse:
		see(m.ErrorCode)
	case *kmsg.SyncGroupResponse:
		see(m.ErrorCode)
	case *kmsg.HeartbeatResponse:
		see(m.ErrorCode)
	case *kmsg.ConsumerGroupHeartbeatResponse:
		see(m.ErrorCode)
	case *kmsg.ShareGroupHeartbeatResponse:
		see(m.ErrorCode)
	case *kmsg.InitProducerIDResponse:
		see(m.ErrorCode)
	case *kmsg.AddOffsetsToTxnResponse:
		see(m.ErrorCode)
	case *kmsg.EndTxnResponse:
		see(m.ErrorCode)
	case *kmsg.FindCoordinatorResponse:
		see(m.ErrorCode)
		for _, c := range m.Coordinators {
			see(c.ErrorCode)
		}
	case *kmsg.LeaveGroupResponse:
		see(m.ErrorCode)
		for _, member := range m.Members {
			see(member.ErrorCode)
		}
	case *kmsg.OffsetCommitResponse:
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				see(p.ErrorCode)
			}
		}
	case *kmsg.TxnOffsetCommitResponse:
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				see(p.ErrorCode)
			}
		}
	case *kmsg.OffsetFetchResponse:
		see(m.ErrorCode)
		for _, g := range m.Groups {
			see(g.ErrorCode)
		}
		for p := range FetchedOffsets(m) {
			see(p.Err)
		}
	case *kmsg.ListOffsetsResponse:
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				see(p.ErrorCode)
			}
		}
	case *kmsg.OffsetForLeaderEpochResponse:
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				see(p.ErrorCode)
			}
		}
	case *kmsg.AddPartitionsToTxnResponse:
		see(m.ErrorCode)
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				see(p.ErrorCode)
			}
		}
		for _, txn := range m.Transactions {
			for _, t := range txn.Topics {
				for _, p := range t.Partitions {
					see(p.ErrorCode)
				}
			}
		}
	case *kmsg.ShareAcknowledgeResponse:
		see(m.ErrorCode)
		for _, t := range m.Topics {
			for _, p := range t.Partitions {
				see(p.ErrorCode)
			}
		}
	}
	return code
}
