package kmontest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	sizeLen           = 4         // every frame begins with its size
	responseHeaderLen = 8         // the size and the correlation ID
	maxRequestSize    = 100 << 20 // Kafka's socket.request.max.bytes
)

type requestHeader struct {
	key           kmsg.Key
	version       int16
	correlationID int32
	clientID      string
	digest        uint64 // of the body, by which a loopGuard knows a repeated request
}

type request struct {
	requestHeader
	frame  []byte // the whole request, with its size
	bodyAt int    // the body's index in frame; in a flexible version, the header's tags come first
}

func readRequest(r io.Reader) (request, error) {
	var prefix [sizeLen]byte
	if _, err := io.ReadFull(r, prefix[:]); err != nil {
		return request{}, err
	}
	size := binary.BigEndian.Uint32(prefix[:])
	if size > maxRequestSize {
		return request{}, fmt.Errorf("request of %d bytes", size)
	}
	req := request{frame: make([]byte, sizeLen+size)}
	copy(req.frame, prefix[:])
	if _, err := io.ReadFull(r, req.frame[sizeLen:]); err != nil {
		return request{}, err
	}

	header := kbin.Reader{Src: req.frame[sizeLen:]}
	req.key = kmsg.Key(header.Int16())
	req.version = header.Int16()
	req.correlationID = header.Int32()
	if id := header.NullableString(); id != nil {
		req.clientID = *id
	}
	req.bodyAt = len(req.frame) - len(header.Src)
	req.digest = maphash.Bytes(digestSeed, header.Src)
	if req.key.Request() == nil { // kfake would panic
		return request{}, fmt.Errorf("unknown request key %d", req.key)
	}
	return req, header.Complete()
}

// header returns the frame up to the request's body.
func (r request) header() []byte {
	body := r.key.Request()
	body.SetVersion(r.version)
	if body.IsFlexible() {
		return r.frame[:min(r.bodyAt+1, len(r.frame))] // empty header tags
	}
	return r.frame[:r.bodyAt]
}

func (r request) decode(body kmsg.Request) error {
	body.SetVersion(r.version)
	return body.ReadFrom(r.frame[len(r.header()):])
}

func correlationID(response []byte) int32 {
	return int32(binary.BigEndian.Uint32(response[sizeLen:]))
}

func responseBodyAt(resp kmsg.Response) int {
	if resp.IsFlexible() && resp.Key() != kmsg.ApiVersions.Int16() {
		return responseHeaderLen + 1 // kfake's empty header tags
	}
	return responseHeaderLen
}

// withThrottle returns the response to req with its throttle time set, or false
// if that version of the response has no such field.
func withThrottle(req requestHeader, response []byte, d time.Duration) ([]byte, bool) {
	resp := req.key.Response()
	resp.SetVersion(req.version)
	bodyAt := responseBodyAt(resp)
	throttled, ok := resp.(kmsg.SetThrottleResponse)
	if !ok || resp.ReadFrom(response[bodyAt:]) != nil {
		return nil, false
	}
	throttled.SetThrottle(int32(d.Milliseconds()))
	// The field is of fixed width, so the frame's size does not change.
	changed := resp.AppendTo(bytes.Clone(response[:bodyAt]))
	return changed, !bytes.Equal(changed, response)
}

// successfulJoin returns false unless the response is to a JoinGroup, and has no error.
func successfulJoin(req requestHeader, response []byte) (joined kmsg.JoinGroupResponse, ok bool) {
	if req.key != kmsg.JoinGroup {
		return joined, false
	}
	joined.Version = req.version
	err := joined.ReadFrom(response[responseBodyAt(&joined):])
	return joined, err == nil && joined.ErrorCode == 0
}

// fetchesNothing reports whether the response is to a Fetch, and has no records.
func fetchesNothing(req requestHeader, response []byte) bool {
	resp := &kmsg.FetchResponse{Version: req.version}
	if req.key != kmsg.Fetch || resp.ReadFrom(response[responseBodyAt(resp):]) != nil {
		return false
	}
	for _, topic := range resp.Topics {
		for _, partition := range topic.Partitions {
			if len(partition.RecordBatches) > 0 {
				return false
			}
		}
	}
	return true
}
