package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon/kmontest"
)

const adminTimeout = 15 * time.Second

// A cluster is the brokers, and the topic and groups that the run has on them.
type cluster struct {
	embedded *kmontest.Cluster // nil on a real cluster
	connect  []kgo.Opt
	producer *kgo.Client
	admin    *kadm.Client

	topic  string // empty until it exists
	groups []string
}

// openCluster connects to the seed brokers. If there are none, it starts an embedded cluster.
func openCluster(ctx context.Context, cfg config) (_ *cluster, err error) {
	c := &cluster{connect: []kgo.Opt{kgo.SeedBrokers(cfg.brokers...)}}
	if len(cfg.brokers) == 0 {
		c.embedded, err = kmontest.NewCluster()
		if err != nil {
			return nil, err
		}
		c.connect = c.embedded.ClientOptions()
	}
	if err := c.createTopic(ctx, int32(cfg.partitions)); err != nil {
		return nil, errors.Join(fmt.Errorf("creating a topic: %w", err), c.close())
	}
	return c, nil
}

func (c *cluster) createTopic(ctx context.Context, partitions int32) (err error) {
	c.producer, err = c.newClient(kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return err
	}
	c.admin = kadm.NewClient(c.producer)

	// An interrupt must not leave it unknown whether the topic exists.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), adminTimeout)
	defer cancel()
	if err := c.producer.Ping(ctx); err != nil {
		return err
	}
	name := "kmon-leveling-" + strings.ToLower(rand.Text()[:10])
	if _, err := c.admin.CreateTopic(ctx, partitions, -1, nil, name); err != nil {
		return err
	}
	c.topic = name
	return nil
}

func (c *cluster) newClient(opts ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat(c.connect, []kgo.Opt{kgo.DisableClientMetrics()}, opts)...)
}

func (c *cluster) newGroup(suffix string) string {
	name := c.topic + "-" + suffix
	c.groups = append(c.groups, name)
	return name
}

// awaitGroups waits until each group's members hold all partitions.
func (c *cluster) awaitGroups(ctx context.Context, cfg config) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Minute, errors.New("the groups did not settle in 2 min"))
	defer cancel()
	for {
		described, _ := c.admin.DescribeGroups(ctx, c.groups...) // a group that failed is missing, so it is asked for again
		isUnsettled := func(name string) bool {
			g := described[name]
			return g.State != "Stable" || len(g.Members) != cfg.members || len(g.AssignedPartitions()[c.topic]) != cfg.partitions
		}
		if !slices.ContainsFunc(c.groups, isUnsettled) {
			return nil
		}
		sleep(ctx, time.Second)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// close removes the topic and the groups from a real cluster. The members must have left.
func (c *cluster) close() (err error) {
	if c.topic != "" && c.embedded == nil {
		ctx, cancel := context.WithTimeout(context.Background(), adminTimeout)
		defer cancel()
		_, groupsErr := c.admin.DeleteGroups(ctx, c.groups...)
		_, topicErr := c.admin.DeleteTopic(ctx, c.topic)
		err = errors.Join(groupsErr, topicErr)
		if err != nil {
			err = fmt.Errorf("removing %s: %w", c.topic, err)
		}
	}
	if c.producer != nil {
		c.producer.Close()
	}
	if c.embedded != nil {
		c.embedded.Close()
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
