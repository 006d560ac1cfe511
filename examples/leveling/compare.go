package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// The traffic during and after the peak, as a share of what a group can process.
	peakLoad   = 1.3
	normalLoad = 0.3
	// A backlog counts as drained once it is at most this share of the ideal backlog's highest value.
	drainedAt = 0.05
	// giveUpAfter is how many times the peak's length a group has to drain.
	giveUpAfter = 10

	reportEvery = 10 // seconds
	barWidth    = 20
)

// A comparison is two groups that read the same traffic.
type comparison struct {
	config
	sticky, leveled *group
	ideal           []int // the backlog if every member were always busy
}

func compare(ctx context.Context, cfg config, out io.Writer) (err error) {
	cl, err := openCluster(ctx, cfg)
	if err != nil {
		return err
	}
	members := &memberRunner{cluster: cl}
	members.ctx, members.fail = context.WithCancelCause(ctx)
	defer func() {
		members.fail(nil)
		members.running.Wait()
		err = errors.Join(err, cl.close())
	}()

	fmt.Fprintf(out, "Two groups of %d members read %d partitions. For %v, traffic is %.1fx what a group can process. After that it is %.1fx.\n\n",
		cfg.members, cfg.partitions, cfg.peak, peakLoad, normalLoad)
	c := &comparison{config: cfg}
	c.sticky, err = members.startGroup("sticky", cfg.members, false)
	if err != nil {
		return err
	}
	c.leveled, err = members.startGroup("leveling", cfg.members, true)
	if err != nil {
		return err
	}
	if err := cl.awaitGroups(members.ctx, cfg); err != nil {
		return err
	}
	if err := c.produceTraffic(members, out); err != nil {
		return err
	}
	c.summarize(out)
	if cfg.chart == "" {
		return nil
	}
	return os.WriteFile(cfg.chart, c.draw(), 0o644)
}

func (c *comparison) peakSeconds() int { return int(c.peak / time.Second) }

// capacity returns how many records a group can process in a second.
func (c *comparison) capacity() int { return c.members * int(time.Second/recordCost) }

// produceTraffic sends each second's records and notes the backlogs, until both have drained.
func (c *comparison) produceTraffic(members *memberRunner, out io.Writer) error {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	fmt.Fprintf(out, "%6s  %-*s  %s\n", "time", barWidth+7, "backlog under sticky", "backlog under leveling")

	var sent, ideal int
	for second := 1; second <= (1+giveUpAfter)*c.peakSeconds(); second++ {
		load := normalLoad
		if second <= c.peakSeconds() {
			load = peakLoad
		}
		records := int(load * float64(c.capacity()))
		for range records {
			record := &kgo.Record{Topic: members.topic, Partition: int32(sent % c.partitions), Value: []byte("order")}
			members.producer.Produce(members.ctx, record, func(_ *kgo.Record, err error) {
				if err != nil {
					members.fail(fmt.Errorf("producing: %w", err))
				}
			})
			sent++
		}
		select {
		case <-members.ctx.Done():
			return context.Cause(members.ctx)
		case <-ticker.C:
		}

		ideal = max(ideal+records-c.capacity(), 0)
		c.ideal = append(c.ideal, ideal)
		for _, g := range []*group{c.sticky, c.leveled} {
			g.backlogs = append(g.backlogs, sent-g.count().done)
		}
		if second%reportEvery != 0 {
			continue
		}
		if _, err := fmt.Fprintf(out, "%4d s  %s  %s  %s\n", second, c.bar(c.sticky), c.bar(c.leveled), c.leveled.status().Hold); err != nil {
			return err
		}
		if c.drain(c.sticky.backlogs) > 0 && c.drain(c.leveled.backlogs) > 0 {
			break
		}
	}
	return nil
}

// bar draws a group's backlog. It is full at the backlog that a group would reach at half of its capacity.
func (c *comparison) bar(g *group) string {
	backlog := g.backlogs[len(g.backlogs)-1]
	full := (peakLoad - 0.5) * float64(c.capacity()*c.peakSeconds())
	filled := min(int(barWidth*float64(backlog)/full), barWidth)
	return fmt.Sprintf("%6d %-*s", backlog, barWidth, strings.Repeat("#", filled))
}

// drain returns the seconds from the peak's end until a backlog had drained, or 0 if it has not.
func (c *comparison) drain(backlogs []int) int {
	low := int(drainedAt * float64(slices.Max(c.ideal)))
	afterPeak := backlogs[min(c.peakSeconds(), len(backlogs)):]
	return 1 + slices.IndexFunc(afterPeak, func(backlog int) bool { return backlog <= low })
}

func (c *comparison) summarize(out io.Writer) {
	ideal := c.drain(c.ideal)
	fmt.Fprintf(out, "\nWith every member always busy, the backlog would drain %d s after the peak.\n\n", ideal)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "balancer\tdrained in\tover ideal\tlongest wait\trebalances\tmoves\tlost\trepeated")
	for _, g := range []*group{c.sticky, c.leveled} {
		drained := "never\t-"
		if seconds := c.drain(g.backlogs); seconds > 0 {
			drained = fmt.Sprintf("%d s\t%.2fx", seconds, float64(seconds)/float64(ideal))
		}
		counts := g.count()
		status := g.status()
		fmt.Fprintf(table, "%s\t%s\t%.0f s\t%d\t%d\t%d\t%d\n",
			g.label, drained, counts.longestWait.Seconds(), status.Rebalances, status.Moves, counts.lost, counts.repeated)
	}
	_ = table.Flush() // if the output is closed, there is nowhere to report that
}
