package cluster

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/side"
	"example.com/kmon/internal/text"
)

// ping asks for the metadata of no topic, which needs no ACL.
func ping(ctx context.Context, broker kmsg.Requestor) error {
	_, err := side.Locate(ctx, broker, nil)
	return err
}

// logs are what one broker has on disk.
type logs struct {
	sizes map[side.Partition]int64 // in bytes
	bytes int64                    // the total, which also counts logs that are moving between directories
	cause string                   // why a directory is left out, or empty

	fullest string   // the directory on the fullest volume
	used    *float64 // the used share of that volume; nil before Kafka 3.3
}

func describeLogDirs(ctx context.Context, broker kmsg.Requestor) (*logs, error) {
	resp, err := kmsg.NewPtrDescribeLogDirsRequest().RequestWith(ctx, broker)
	switch {
	case err != nil:
		return nil, err
	case resp.ErrorCode != 0:
		return nil, kerr.ErrorForCode(resp.ErrorCode)
	case resp.Version < 3 && len(resp.Dirs) == 0: // before 3.2, this is how Kafka denies the request
		return nil, kerr.ClusterAuthorizationFailed
	}
	l := &logs{sizes: map[side.Partition]int64{}}
	read := 0
	for _, dir := range resp.Dirs {
		if dir.ErrorCode != 0 {
			err = kerr.ErrorForCode(dir.ErrorCode)
			l.cause = side.Cause(err)
			continue
		}
		l.add(dir)
		read++
	}
	if read == 0 && err != nil {
		return nil, err
	}
	return l, nil
}

func (l *logs) add(dir kmsg.DescribeLogDirsResponseDir) {
	volumeKnown := dir.TotalBytes > 0 && dir.UsableBytes >= 0 && dir.UsableBytes <= dir.TotalBytes
	if volumeKnown {
		used := 1 - float64(dir.UsableBytes)/float64(dir.TotalBytes)
		if l.used == nil || used > *l.used {
			l.fullest = text.Clean(dir.Dir)
			l.used = &used
		}
	}
	for _, t := range dir.Topics {
		for _, p := range t.Partitions {
			if p.Size < 0 {
				continue
			}
			l.bytes += p.Size
			if !p.IsFuture { // a future log is a copy that is being moved between directories
				l.sizes[side.Partition{Topic: t.Topic, Index: p.Partition}] = p.Size
			}
		}
	}
}

// writes are the ends of the logs that one broker leads, and how fast they grow.
type writes struct {
	ends  map[side.Partition]side.Offset
	rates map[side.Partition]float64 // in offsets a second; a partition has none until its second sample
	cause string                     // why some partitions are left out, or empty
	// rateFrom has, for an end that came too soon to give a rate, the one to measure the next from.
	rateFrom map[side.Partition]side.Offset
	// starts is nil unless something reads the View's partitions. An entry may have a cause.
	starts map[side.Partition]side.Offset
}

// listLogEnds also measures rates since the earlier sample, unless that is nil. A rate
// over less than minSpan would be noise, so the earlier rate is kept in that case.
func listLogEnds(ctx context.Context, leader kmsg.Requestor, led []side.Partition, earlier *writes, minSpan time.Duration) (*writes, error) {
	recorder := &errorRecorder{Requestor: leader}
	w := &writes{ends: side.ListOffsets(ctx, recorder, led, side.End), rates: make(map[side.Partition]float64, len(led))}
	if recorder.err != nil {
		return nil, recorder.err
	}
	for p, end := range w.ends {
		if end.Cause != "" {
			w.cause = max(w.cause, end.Cause) // max makes the choice independent of the map's order
			delete(w.ends, p)
		}
	}
	if len(w.ends) == 0 && w.cause == kerr.TopicAuthorizationFailed.Message {
		return nil, kerr.TopicAuthorizationFailed
	}
	if earlier != nil {
		w.measureFrom(earlier, minSpan)
	}
	return w, nil
}

func (w *writes) measureFrom(earlier *writes, minSpan time.Duration) {
	w.rateFrom = map[side.Partition]side.Offset{}
	for p, end := range w.ends {
		from, known := earlier.rateFrom[p]
		if !known {
			from, known = earlier.ends[p]
		}
		switch elapsed := end.At.Sub(from.At); {
		case !known || end.Offset < from.Offset:
			// The partition has just moved here, or was truncated or recreated, so it has no rate.
		case elapsed >= minSpan:
			w.rates[p] = float64(end.Offset-from.Offset) / elapsed.Seconds()
		default:
			w.rateFrom[p] = from
			if rate, known := earlier.rates[p]; known {
				w.rates[p] = rate
			}
		}
	}
}

// An errorRecorder keeps a request's error, of which side.ListOffsets gives only the cause.
type errorRecorder struct {
	kmsg.Requestor
	err error
}

func (r *errorRecorder) Request(ctx context.Context, req kmsg.Request) (kmsg.Response, error) {
	resp, err := r.Requestor.Request(ctx, req)
	r.err = err
	return resp, err
}
