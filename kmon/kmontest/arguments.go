package kmontest

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A reporter is the part of testing.TB that ends a test.
type reporter interface {
	Helper()
	Fatal(args ...any)
}

// panicReporter is the reporter of a Cluster that belongs to no test.
type panicReporter struct{}

func (panicReporter) Helper()           {}
func (panicReporter) Fatal(args ...any) { panic(fmt.Sprint(args...)) }

// must fails the test, or panics if there is none, unless all of the problems are nil.
// The message names method as the call that was wrong.
func (c *Cluster) must(method string, problems ...error) {
	c.reporter.Helper()
	if err := errors.Join(problems...); err != nil {
		c.reporter.Fatal(fmt.Sprintf("kmontest: %s: %v", method, err))
	}
}

// checkOpen must pass before any call to kfake, which blocks for ever once it is closed.
func (c *Cluster) checkOpen() error {
	if c.closed.Load() {
		return errors.New("the cluster is closed")
	}
	return nil
}

func (c *Cluster) brokerIDs() []int32 {
	var ids []int32
	for _, b := range c.allBrokers() {
		ids = append(ids, b.id)
	}
	return ids
}

func (c *Cluster) checkBrokers(ids ...int32) error {
	known := c.brokerIDs()
	for _, id := range ids {
		if id != AllBrokers && !slices.Contains(known, id) {
			return fmt.Errorf("no broker %d; the brokers are %v", id, known)
		}
	}
	return c.checkOpen()
}

func (c *Cluster) checkPartition(topic string, partition int32) error {
	if err := c.checkOpen(); err != nil {
		return err
	}
	count := int32(len(c.kfake.PartitionInfos(topic)))
	if count == 0 {
		return fmt.Errorf("no topic %q; WithTopic made %q", topic, c.seedTopicNames())
	}
	if partition < 0 || partition >= count {
		return fmt.Errorf("topic %q has no partition %d, only 0 to %d", topic, partition, count-1)
	}
	return nil
}

func (c *Cluster) seedTopicNames() []string {
	var names []string
	for _, topic := range c.cfg.topics {
		names = append(names, topic.name)
	}
	return names
}

func checkKeys(keys ...kmsg.Key) error {
	for _, key := range keys {
		if key.Request() == nil {
			return fmt.Errorf("no Kafka request has key %d", key)
		}
	}
	return nil
}

func checkKafkaError(err *kerr.Error) error {
	if err == nil {
		return errors.New("the Kafka error is nil")
	}
	return nil
}

func checkNamed(what, name string) error {
	if name == "" {
		return fmt.Errorf("the %s is empty", what)
	}
	return nil
}

func checkOffset(offset int64) error {
	if offset < 0 {
		return fmt.Errorf("the offset %d is negative", offset)
	}
	return nil
}

func checkDuration(d, shortest, longest time.Duration) error {
	if d < shortest || d > longest {
		return fmt.Errorf("the duration %v is not between %v and %v", d, shortest, longest)
	}
	return nil
}
