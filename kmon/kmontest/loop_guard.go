package kmontest

import (
	"hash/maphash"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// unexaminedResponses is how many of an instant's responses pass without being compared,
	// so that light traffic, and all traffic in real time, costs nothing.
	unexaminedResponses = 20
	// repeatsPerConn raises the limit on repeats where many clients may each ask the same.
	repeatsPerConn = 10
)

// A loopLimit is how often something may happen at one instant.
type loopLimit struct {
	first int // high enough that a healthy test does not reach it
	again int // for a loop that has just been held; low, so that a long one costs little real time
}

var (
	// repeatLimit is for one exchange that is repeated.
	repeatLimit = loopLimit{first: 1000, again: 20}
	// responseLimit is for all of a cluster's responses. It catches a loop that never repeats
	// itself, which nothing but its length tells from heavy traffic.
	responseLimit = loopLimit{first: 100_000, again: 200}
)

// A loopGuard keeps the virtual clock moving through the loops that a retryLimiter does
// not know of, because no fault of the kit's caused them. It needs no error to find one:
// a loop shows as one exchange that is repeated at one instant, or else as a flood of them.
// A cluster has one, since a loop may span brokers and use a new connection for each turn.
type loopGuard struct {
	mu        sync.Mutex // guards the fields below
	instant   time.Time  // of the latest response
	responses int        // at instant
	// data counts each Produce and Fetch exchange at instant. control counts each of
	// the others since the latest new Produce, because healthy transactions may all
	// begin and end with the same requests.
	data, control map[exchange]int
	heldUntil     map[exchange]time.Time // the loops being held; a flood is the zero exchange
}

// delay notes a broker's response, and returns how long to hold it.
func (g *loopGuard) delay(now time.Time, from *broker, req requestHeader, response []byte) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !now.Equal(g.instant) {
		g.startInstant(now)
	}
	g.responses++
	if g.responses <= unexaminedResponses {
		return 0
	}

	e := exchangeOf(from.id, req, response)
	limit := repeatLimit
	limit.first = max(limit.first, repeatsPerConn*from.connCount())
	repeated := g.holds(e, g.count(e), limit)
	flooded := g.holds(exchange{}, g.responses, responseLimit)
	if repeated || flooded {
		return retryLimitDelay
	}
	return 0
}

func (g *loopGuard) startInstant(now time.Time) {
	g.instant = now
	g.responses = 0
	g.data = nil
	g.control = nil
	maps.DeleteFunc(g.heldUntil, func(_ exchange, until time.Time) bool { return now.After(until) })
}

// count notes an exchange, and returns how often it has been seen.
func (g *loopGuard) count(e exchange) int {
	if e.key != kmsg.Produce && e.key != kmsg.Fetch {
		return increment(&g.control, e)
	}
	seen := increment(&g.data, e)
	if e.key == kmsg.Produce && seen == 1 {
		g.control = nil
	}
	return seen
}

func increment(counts *map[exchange]int, e exchange) int {
	if *counts == nil {
		*counts = make(map[exchange]int)
	}
	(*counts)[e]++
	return (*counts)[e]
}

// holds reports whether a loop that has made so many turns is over its limit, and notes it if so.
func (g *loopGuard) holds(loop exchange, turns int, limit loopLimit) bool {
	allowed := limit.first
	if _, known := g.heldUntil[loop]; known {
		allowed = limit.again
	}
	if turns <= allowed {
		return false
	}
	if g.heldUntil == nil {
		g.heldUntil = make(map[exchange]time.Time)
	}
	g.heldUntil[loop] = g.instant.Add(retryLimitDelay)
	return true
}

// An exchange stands for a request and its response. Two are equal if the second
// brought the client nothing new.
type exchange struct {
	broker   int32
	key      kmsg.Key
	clientID string
	request  uint64 // a digest, as is response
	response uint64
}

var digestSeed = maphash.MakeSeed()

func exchangeOf(broker int32, req requestHeader, response []byte) exchange {
	e := exchange{broker: broker, key: req.key, clientID: req.clientID}
	if req.key == kmsg.Fetch {
		e.response = fetchDigest(req, response)
		return e
	}
	e.request = req.digest
	e.response = maphash.Bytes(digestSeed, response[responseHeaderLen:])
	return e
}

// fetchDigest covers only each partition's error and where its records begin. The session,
// the log's end and the order of the partitions may all change while a loop goes nowhere.
func fetchDigest(req requestHeader, response []byte) (digest uint64) {
	resp := &kmsg.FetchResponse{Version: req.version}
	if resp.ReadFrom(response[responseBodyAt(resp):]) != nil {
		return 0
	}
	type outcome struct {
		topic       string
		topicID     [16]byte
		partition   int32
		errorCode   int16
		firstOffset [batchLengthAt]byte
	}
	for _, topic := range resp.Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode == 0 && len(p.RecordBatches) == 0 {
				continue
			}
			o := outcome{topic: topic.Topic, topicID: topic.TopicID, partition: p.Partition, errorCode: p.ErrorCode}
			copy(o.firstOffset[:], p.RecordBatches)
			digest += maphash.Comparable(digestSeed, o)
		}
	}
	return digest
}
