package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/kmonprom"
)

const (
	groupSize    = 4
	longestPause = 4 * time.Second // between two steps of the script
	drainTimeout = 5 * time.Second

	// With these times, a finding starts and clears within the default duration of 20 s.
	faultStart = 5 * time.Second
	faultEnd   = 13 * time.Second
	faultGrace = 2 * time.Second
	faultStuck = 3 * time.Second
)

// demo is one run: a cluster, the clients on it, and the Monitor that watches them.
type demo struct {
	cluster  *cluster
	workload *workload
	reader   *sdkmetric.ManualReader
	screen   *screen
	findings *findingHistory
	server   *server // nil without -listen

	began    time.Time
	event    string // what the latest step did, for the title
	endFault func() // never nil, and may be called more than once
}

// A step is something that the demo does once, at a time since it began.
type step struct {
	at          time.Duration
	description string
	do          func() error
}

func runDemo(ctx context.Context, cfg config, screen *screen) (err error) {
	cluster, err := openCluster(ctx, cfg.brokers)
	if err != nil {
		return err
	}
	defer cluster.close()

	// This is deferred before the topics are created, since a failed creation may leave some behind.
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

	// The second reader is for the summary; a service would not need it.
	reader := sdkmetric.NewManualReader()
	prom, err := kmonprom.New(kmonprom.WithProviderOptions(sdkmetric.WithReader(reader)))
	if err != nil {
		return err
	}
	opts := []kmon.Option{
		kmon.WithMeterProvider(prom.MeterProvider()),
		// Log lines would garble the summary, which shows the findings itself.
		kmon.WithLogger(slog.New(slog.DiscardHandler)),
	}
	if cfg.fault != nil {
		opts = append(opts, kmon.WithGrace(faultGrace))
	}
	// With so short a threshold, the other faults would bring findings that a service sees only after minutes.
	if cfg.fault != nil && cfg.fault.name == poisonFault {
		opts = append(opts, kmon.WithStuck(faultStuck))
	}
	monitor, err := kmon.New(opts...)
	if err != nil {
		return err
	}
	defer monitor.Close()

	began := time.Now()
	d := &demo{
		cluster:  cluster,
		workload: newWorkload(cluster, monitor),
		reader:   reader,
		screen:   screen,
		findings: &findingHistory{began: began},
		began:    began,
		endFault: func() {},
	}
	unsubscribe := monitor.Subscribe(d.findings.note)
	defer unsubscribe()
	defer d.workload.close()

	if cfg.listen.IsValid() {
		d.server, err = startServer(cfg.listen, monitor.Handler(), prom.Handler())
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, d.server.close()) }()
		if err := screen.say(d.server.String()); err != nil {
			return err
		}
	}

	if cfg.duration > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, cfg.duration)
		defer cancel()
	}
	err = d.play(ctx, d.script(cfg))
	d.endFault() // otherwise the clients could neither drain nor close
	if err != nil {
		return err
	}
	return d.finish()
}

// script returns the steps in order. The group scales out before any fault begins,
// and it does so faster in a short run.
func (d *demo) script(cfg config) []step {
	pause := longestPause
	if cfg.fault != nil {
		pause = faultStart / (groupSize + 1)
	}
	if cfg.duration > 0 {
		pause = min(pause, cfg.duration/(groupSize+1))
	}
	steps := []step{{at: 0, description: "the producer started", do: d.workload.startProducer}}
	for i := range groupSize {
		name := fmt.Sprintf("consumer-%d", i+1)
		steps = append(steps, step{
			at:          time.Duration(i) * pause,
			description: name + " started",
			do:          func() error { return d.workload.startConsumer(name) },
		})
	}
	if cfg.fault != nil {
		steps = append(steps, d.faultSteps(cfg.fault)...)
	}
	return steps
}

func (d *demo) faultSteps(f *fault) []step {
	return []step{
		{at: faultStart, description: f.description, do: func() error {
			d.endFault = sync.OnceFunc(f.stage(d.cluster, d.workload))
			return nil
		}},
		{at: faultEnd, description: "the fault ended", do: func() error {
			d.endFault()
			return nil
		}},
	}
}

// play takes each step at its time, and redraws the summary until ctx ends.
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
			d.event = fmt.Sprintf("%s at %s", steps[0].description, d.elapsed())
			steps = steps[1:]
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
		acknowledged := now[sentMessages].where(errorKey, "").total()
		if now[consumedMessages].total() >= acknowledged {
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
	summary := summarize(title, now, d.cluster.topics) + "\n" + d.findings.summarize()
	if d.server != nil && d.screen.inPlace { // the first draw erased the line with the address
		summary = d.server.String() + "\n" + summary
	}
	return d.screen.draw(summary)
}

func (d *demo) elapsed() time.Duration { return time.Since(d.began).Round(time.Second) }
