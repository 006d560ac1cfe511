package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/kmon"
)

const (
	groupSize    = 4
	longestPause = 4 * time.Second // between two steps of the script
	drainTimeout = 5 * time.Second
)

// demo is one run: a cluster, the clients on it, and the Monitor that watches them.
type demo struct {
	cluster  *cluster
	workload *workload
	reader   *sdkmetric.ManualReader
	screen   *screen

	began time.Time
	event string // the latest step's news
}

// A step is something that the demo does once, at a time since it began.
type step struct {
	at   time.Duration
	news string
	do   func() error
}

func runDemo(ctx context.Context, cfg config, screen *screen) (err error) {
	cluster, err := openCluster(ctx, cfg.brokers)
	if err != nil {
		return err
	}
	defer cluster.close()

	// Deferred first, since a failed creation may leave some topics behind.
	defer func() {
		if removal := cluster.removeTopicsAndGroup(); removal != nil {
			err = errors.Join(err, removal)
		} else if err == nil {
			err = screen.say("Removed the demo's topics and group.")
		}
	}()
	if err := cluster.createTopics(); err != nil {
		return err
	}

	// A service would give the provider an exporter in place of this reader.
	reader := sdkmetric.NewManualReader()
	monitor, err := kmon.New(kmon.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader))))
	if err != nil {
		return err
	}
	defer monitor.Close()

	d := &demo{cluster: cluster, workload: newWorkload(cluster, monitor), reader: reader, screen: screen, began: time.Now()}
	defer d.workload.close()

	if cfg.duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, cfg.duration)
		defer cancel()
	}
	if err := d.play(ctx, d.script(cfg.duration)); err != nil {
		return err
	}
	return d.finish()
}

// script returns the steps in order. A short run gets them closer together.
func (d *demo) script(duration time.Duration) []step {
	pause := longestPause
	if duration > 0 {
		pause = min(pause, duration/(groupSize+1))
	}
	steps := []step{{0, "the producer started", d.workload.startProducer}}
	for i := range groupSize {
		name := fmt.Sprintf("consumer-%d", i+1)
		steps = append(steps, step{time.Duration(i) * pause, name + " started", func() error {
			return d.workload.startConsumer(name)
		}})
	}
	return steps
}

// play takes each step at its time, and keeps the screen fresh until ctx ends.
func (d *demo) play(ctx context.Context, steps []step) error {
	refresh := time.NewTicker(d.screen.interval)
	defer refresh.Stop()
	for {
		var due <-chan time.Time
		if len(steps) > 0 {
			due = time.After(steps[0].at - time.Since(d.began))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-refresh.C:
			if err := d.show(); err != nil {
				return err
			}
		case <-due:
			if err := steps[0].do(); err != nil {
				return err
			}
			d.event, steps = fmt.Sprintf("%s at %s", steps[0].news, d.elapsed()), steps[1:]
		}
	}
}

// finish lets the group catch up, so that the last summary's counts can be compared.
func (d *demo) finish() error {
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	d.workload.stopProducer(ctx)
	d.event = "finished"

	recheck := time.NewTicker(50 * time.Millisecond)
	defer recheck.Stop()
	for ctx.Err() == nil {
		now, err := collect(d.reader)
		if err != nil {
			return err
		}
		if now[consumedMessages].total() >= now[sentMessages].total() {
			break
		}
		<-recheck.C
	}
	return d.show()
}

func (d *demo) show() error {
	now, err := collect(d.reader)
	if err != nil {
		return err
	}
	title := fmt.Sprintf("kmon demo, %s on %s (%s)", d.elapsed(), d.cluster.description, d.event)
	return d.screen.draw(summarize(title, now, d.cluster.topics))
}

func (d *demo) elapsed() time.Duration { return time.Since(d.began).Round(time.Second) }
