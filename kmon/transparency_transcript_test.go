//go:build synctests

package kmon_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A transcript is all that the cluster and the application can tell of a run:
// each request as the broker decoded it, and each callback.
//
// Two things in it are left to chance even without kmon, and only those are
// normalised: values that are drawn at random, and the order within a map or
// within one step of the script, whose events come from concurrent goroutines.
type transcript struct {
	mu     sync.Mutex
	topics *strings.Replacer // from ID to name
	steps  []string
	step   []string
}

func (tr *transcript) note(line string) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.step = append(tr.step, line)
}

func (tr *transcript) endStep(name string) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	slices.Sort(tr.step)
	for _, line := range tr.step {
		tr.steps = append(tr.steps, name+": "+line)
	}
	tr.step = nil
}

// lines returns the lines of the finished steps that contain all of parts.
func (tr *transcript) lines(parts ...string) []string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(tr.steps), func(line string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	})
}

var (
	// franz-go puts the member's ID in a commit's metadata.
	transcriptMemberID = regexp.MustCompile(`"Metadata":"(first|second)-[0-9a-f]+"|"Metadata":"[\w+/=-]{22,36}"`)
	transcriptRandomID = regexp.MustCompile(`"(MemberID|ProducerID|ClientInstanceID)":("[^"]+"|[1-9]\d*|\[[\d,]+\])`)
	transcriptNonce    = regexp.MustCompile(`\b([rp])=[^,]+`)
)

func (tr *transcript) noteRequest(original kmsg.Request) {
	// A copy, since the broker has yet to act on the original.
	request := kmsg.RequestForKey(original.Key())
	request.SetVersion(original.GetVersion())
	if err := request.ReadFrom(original.AppendTo(nil)); err != nil {
		panic(err)
	}

	var readable string
	switch r := request.(type) {
	case *kmsg.ProduceRequest:
		for _, t := range r.Topics {
			for i, p := range t.Partitions {
				var batch kmsg.RecordBatch
				if err := batch.ReadFrom(p.Records); err != nil {
					panic(err)
				}
				readable += fmt.Sprintf(" %q", batch.Records)
				batch.ProducerID = min(batch.ProducerID, 0)
				batch.CRC = 0
				batch.Records = nil
				t.Partitions[i].Records = batch.AppendTo(nil)
			}
		}
	case *kmsg.SyncGroupRequest:
		slices.SortFunc(r.GroupAssignment, func(a, b kmsg.SyncGroupRequestGroupAssignment) int {
			return strings.Compare(a.MemberID, b.MemberID) // which begin with the client ID
		})
	case *kmsg.MetadataRequest:
		slices.SortFunc(r.Topics, func(a, b kmsg.MetadataRequestTopic) int {
			return strings.Compare(transcriptJSON(a), transcriptJSON(b))
		})
	case *kmsg.PushTelemetryRequest:
		r.Metrics = nil // franz-go's own, compressed, in a map's order
	case *kmsg.SASLAuthenticateRequest:
		readable = fmt.Sprintf(" %q", transcriptNonce.ReplaceAll(bytes.Clone(r.SASLAuthBytes), []byte("$1=random")))
		r.SASLAuthBytes = nil
	}
	fields := transcriptRandomID.ReplaceAllString(tr.topics.Replace(transcriptJSON(request)), `"$1":random`)
	fields = transcriptMemberID.ReplaceAllString(fields, `"Metadata":random`)
	tr.note("request " + kmsg.NameForKey(request.Key()) + " " + fields + readable)
}

func transcriptJSON[T any](v T) string {
	text, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// A transcriptHook notes what one client's own hooks are told.
type transcriptHook struct {
	*transcript
	client string
}

func (h transcriptHook) called(what string) { h.note("callback " + h.client + " " + what) }

func (h transcriptHook) OnNewClient(*kgo.Client)      { h.called("new client") }
func (h transcriptHook) OnClientClosed(*kgo.Client)   { h.called("closed") }
func (h transcriptHook) OnGroupManageError(err error) { h.called("group error " + err.Error()) }

func (h transcriptHook) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, conn net.Conn, err error) {
	_, secure := conn.(transparencySecure)
	h.called(fmt.Sprintf("connected tls=%t err=%v", secure, err))
}
