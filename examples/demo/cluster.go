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
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/kmon/kmontest"
)

const (
	reachTimeout = 10 * time.Second
	adminTimeout = 15 * time.Second // longer than the session timeout of a member that could not leave
	maxReplicas  = 3
	ordersLabel  = "orders"
)

type topic struct {
	label      string // in the summary
	name       string // on the cluster
	partitions int32
}

// cluster is the brokers, and the topics and group that the demo has on them.
type cluster struct {
	description string
	embedded    *kmontest.Cluster // nil on a real cluster
	connect     []kgo.Opt
	admin       *kadm.Client
	brokerCount int

	group  string
	topics []topic
}

// openCluster connects to the seed brokers. If there are none, it starts an embedded cluster.
func openCluster(ctx context.Context, seeds []string) (*cluster, error) {
	prefix := "kmon-demo-" + strings.ToLower(rand.Text()[:10])
	c := &cluster{
		description: strings.Join(seeds, ","),
		// A short dial leaves time to try the other seeds.
		connect: []kgo.Opt{kgo.SeedBrokers(seeds...), kgo.DialTimeout(reachTimeout / 3)},
		group:   prefix,
		topics: []topic{
			{label: ordersLabel, name: prefix + "-orders", partitions: 12},
			{label: "refunds", name: prefix + "-refunds", partitions: 6},
		},
	}
	if len(seeds) == 0 {
		embedded, err := kmontest.NewCluster(kmontest.WithBrokers(3))
		if err != nil {
			return nil, fmt.Errorf("starting the embedded cluster: %w", err)
		}
		c.description = "an embedded cluster"
		c.embedded = embedded
		c.connect = embedded.ClientOptions()
	}
	if err := c.reach(ctx); err != nil {
		c.close()
		return nil, fmt.Errorf("cannot reach Kafka at %s: %w", c.description, err)
	}
	return c, nil
}

func (c *cluster) connectAdmin() (*kgo.Client, error) {
	client, err := kgo.NewClient(c.clientOpts("kmon-demo-admin")...)
	if err == nil {
		c.admin = kadm.NewClient(client)
	}
	return client, err
}

func (c *cluster) reach(ctx context.Context) error {
	client, err := c.connectAdmin()
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeoutCause(ctx, reachTimeout, fmt.Errorf("no answer in %v", reachTimeout))
	defer cancel()
	// A handshake with a broker that does not respond ignores ctx, but ends when the client is closed.
	keepOpen := context.AfterFunc(ctx, client.Close)
	defer keepOpen()

	// Unlike other requests, Ping does not keep retrying a refused connection.
	var brokers kadm.BrokerDetails
	err = client.Ping(ctx)
	if err == nil {
		brokers, err = c.admin.ListBrokers(ctx)
	}
	// A dial can notice the deadline a moment before ctx does.
	deadline, _ := ctx.Deadline()
	if ctx.Err() != nil || !time.Now().Before(deadline) {
		<-ctx.Done()
		return context.Cause(ctx)
	}
	c.brokerCount = len(brokers)
	return err
}

func (c *cluster) clientOpts(clientID string, opts ...kgo.Opt) []kgo.Opt {
	return slices.Concat(c.connect, []kgo.Opt{kgo.ClientID(clientID)}, opts)
}

func (c *cluster) topicNames() []string {
	var names []string
	for _, t := range c.topics {
		names = append(names, t.name)
	}
	return names
}

// createTopics ignores an interrupt. Otherwise a topic could appear after the demo had removed it.
func (c *cluster) createTopics() error {
	ctx, cancel := context.WithTimeout(context.Background(), adminTimeout)
	defer cancel()
	replicas := int16(min(c.brokerCount, maxReplicas))
	for _, t := range c.topics {
		if _, err := c.admin.CreateTopic(ctx, t.partitions, replicas, nil, t.name); err != nil {
			return fmt.Errorf("creating topic %s: %w", t.name, err)
		}
	}
	return nil
}

// removeTopicsAndGroup tries to remove each of them. Its error names those that are left.
func (c *cluster) removeTopicsAndGroup() error {
	// It uses a new client. If a broker went down, the old client still has a dead
	// connection to it, on which DeleteGroup fails without a retry.
	c.admin.Close()
	if _, err := c.connectAdmin(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), adminTimeout)
	defer cancel()
	var failures []error
	for _, name := range c.topicNames() {
		if _, err := c.admin.DeleteTopic(ctx, name); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
			failures = append(failures, fmt.Errorf("removing topic %s: %w", name, err))
		}
	}
	if err := c.removeGroup(ctx); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		failures = append(failures, fmt.Errorf("removing group %s: %w", c.group, err))
	}
	return errors.Join(failures...)
}

// removeGroup retries until the coordinator has removed the group's last member.
func (c *cluster) removeGroup(ctx context.Context) error {
	retry := time.NewTicker(250 * time.Millisecond)
	defer retry.Stop()
	for {
		_, err := c.admin.DeleteGroup(ctx, c.group)
		if !errors.Is(err, kerr.NonEmptyGroup) {
			return err
		}
		select {
		case <-retry.C:
		case <-ctx.Done():
			return err
		}
	}
}

func (c *cluster) close() {
	if c.admin != nil {
		c.admin.Close()
	}
	if c.embedded != nil {
		c.embedded.Close()
	}
}
