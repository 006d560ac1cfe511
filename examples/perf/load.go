package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/examples/internal/plural"
)

// A load is one run of sending and reading back.
type load struct {
	config
	maker   recordMaker
	began   time.Time
	counter recordCounter

	polled chan struct{} // signalled after each poll's records are counted
	// stopSending keeps its first cause: a record's error, or the end of the run.
	stopSending context.CancelCauseFunc
}

// runLoad returns the figures even when it fails.
func runLoad(ctx context.Context, cfg config, producer, consumer *kgo.Client, say printer) (figures, error) {
	var background sync.WaitGroup
	defer background.Wait()
	// This deadline frees a send that is blocked on a full buffer.
	ctx, cancel := context.WithTimeout(ctx, cfg.duration+cfg.timeout)
	defer cancel()
	sending, stopSending := context.WithCancelCause(ctx)
	defer stopSending(nil)

	l := &load{config: cfg, maker: newRecordMaker(cfg), began: time.Now(), polled: make(chan struct{}, 1), stopSending: stopSending}
	background.Go(func() { l.read(ctx, consumer) })
	background.Go(func() { l.reportProgress(ctx, say) })
	l.send(ctx, sending.Done(), producer)
	l.drain(ctx, producer)

	total := l.counter.totals()
	if cause := context.Cause(sending); cause != nil && !errors.Is(cause, ctx.Err()) {
		return total, cause
	}
	if total.acked.count() < total.sent || total.read.count() < total.sent {
		return total, fmt.Errorf("sent %s, with %d not acknowledged and %d not read within -timeout %v",
			plural.Count(total.sent, "record"), total.sent-total.acked.count(), total.sent-total.read.count(), cfg.timeout)
	}
	return total, nil
}

func (l *load) now() time.Duration { return time.Since(l.began) }

// send produces until stop is closed or the load is complete. The records get ctx, which
// lasts longer, so that those still buffered are sent.
func (l *load) send(ctx context.Context, stop <-chan struct{}, producer *kgo.Client) {
	for sequence := range l.records {
		if !l.awaitTurn(sequence, stop) {
			return
		}
		sent := l.now()
		l.counter.noteSent()
		producer.Produce(ctx, l.maker.record(sequence, sent), func(_ *kgo.Record, err error) {
			if err != nil {
				l.stopSending(fmt.Errorf("producing: %w", err))
				return
			}
			l.counter.noteAcked(sent, l.now())
		})
	}
}

// awaitTurn waits until -rate allows the next record, and reports whether to send it.
func (l *load) awaitTurn(sequence int, stop <-chan struct{}) bool {
	var due time.Duration
	if l.rate > 0 {
		due = time.Duration(sequence) * time.Second / time.Duration(l.rate)
	}
	if sequence > 0 && max(due, l.now()) >= l.duration {
		return false
	}
	if early := due - l.now(); early > 0 {
		select {
		case <-stop:
		case <-time.After(early):
		}
	}
	select {
	case <-stop:
		return false
	default:
		return true
	}
}

// drain waits for the records under way. Those that miss the timeout show as missing in the counts.
func (l *load) drain(ctx context.Context, producer *kgo.Client) {
	ctx, cancel := context.WithTimeout(ctx, l.timeout)
	defer cancel()
	if producer.Flush(ctx) != nil {
		return
	}
	for {
		total := l.counter.totals()
		if total.read.count() >= total.acked.count() {
			return
		}
		select {
		case <-l.polled:
		case <-ctx.Done():
			return
		}
	}
}

func (l *load) read(ctx context.Context, consumer *kgo.Client) {
	for {
		fetches := consumer.PollFetches(ctx)
		if ctx.Err() != nil {
			return
		}
		if err := fetches.Err(); err != nil {
			l.stopSending(fmt.Errorf("consuming: %w", err))
		}
		now := l.now()
		fetches.EachRecord(func(record *kgo.Record) {
			if sequence, sent, ours := l.maker.recognize(record.Value); ours {
				l.counter.noteRead(sequence, sent, now)
			}
		})
		select {
		case l.polled <- struct{}{}:
		default:
		}
	}
}

func (l *load) reportProgress(ctx context.Context, say printer) {
	ticker := time.NewTicker(l.progress)
	defer ticker.Stop()
	var previous time.Duration
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		now := l.now()
		say(progressLine(now, now-previous, l.counter.takeRecent(), l.recordSize))
		previous = now
	}
}
