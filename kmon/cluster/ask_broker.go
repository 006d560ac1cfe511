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
	sizes map[side.Partition]int64
	bytes int64
	cause string // why a directory is left out, if one is

	fullest string   // the directory on the fullest volume
	used    *float64 // that volume's share; brokers give it since Kafka 3.3
}

func askLogs(ctx context.Context, broker kmsg.Requestor) (*logs, error) {
	resp, err := kmsg.NewPtrDescribeLogDirsRequest().RequestWith(ctx, broker)
	switch {
	case err != nil:
		return nil, err
	case resp.ErrorCode != 0:
		return nil, kerr.ErrorForCode(resp.ErrorCode)
	case resp.Version < 3 && len(resp.Dirs) == 0: // how Kafka said it before 3.2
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
	if dir.TotalBytes > 0 && dir.UsableBytes >= 0 && dir.UsableBytes <= dir.TotalBytes {
		if used := 1 - float64(dir.UsableBytes)/float64(dir.TotalBytes); l.used == nil || used > *l.used {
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
			if !p.IsFuture { // a copy on its way from another of this broker's directories
				l.sizes[side.Partition{Topic: t.Topic, Index: p.Partition}] = p.Size
			}
		}
	}
}

// writes are the ends of the logs that one broker leads, and how fast they grow.
type writes struct {
	ends  map[side.Partition]side.Offset
	rates map[side.Partition]float64
	cause string // why some are left out
}

// askWrites measures rates from the earlier writes, if there are any. Over less
// than span a rate would be noise, so those then stand.
func askWrites(ctx context.Context, leader kmsg.Requestor, led []side.Partition, earlier *writes, span time.Duration) (*writes, error) {
	asked := &errorKeeper{Requestor: leader}
	w := &writes{ends: side.List(ctx, asked, led, side.End), rates: make(map[side.Partition]float64, len(led))}
	if asked.err != nil {
		return nil, asked.err
	}
	for p, end := range w.ends {
		if end.Cause != "" {
			w.cause = max(w.cause, end.Cause)
			delete(w.ends, p)
		}
	}
	if len(w.ends) == 0 && w.cause == kerr.TopicAuthorizationFailed.Message {
		return nil, kerr.TopicAuthorizationFailed
	}
	if earlier != nil {
		w.measureFrom(earlier, span)
	}
	return w, nil
}

func (w *writes) measureFrom(earlier *writes, span time.Duration) {
	for p, end := range w.ends {
		from, known := earlier.ends[p]
		switch elapsed := end.At.Sub(from.At); {
		case !known || end.Offset < from.Offset: // it moved here, or was truncated or made anew
		case elapsed >= span:
			w.rates[p] = float64(end.Offset-from.Offset) / elapsed.Seconds()
		default:
			w.ends[p] = from
			if rate, known := earlier.rates[p]; known {
				w.rates[p] = rate
			}
		}
	}
}

// An errorKeeper keeps a request's error, of which side.List gives only the cause.
type errorKeeper struct {
	kmsg.Requestor
	err error
}

func (k *errorKeeper) Request(ctx context.Context, req kmsg.Request) (resp kmsg.Response, err error) {
	resp, k.err = k.Requestor.Request(ctx, req)
	return resp, k.err
}
