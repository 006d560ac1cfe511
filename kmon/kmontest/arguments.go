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

// panicker is the reporter of a Cluster that has no test.
type panicker struct{}

func (panicker) Helper()           {}
func (panicker) Fatal(args ...any) { panic(fmt.Sprint(args...)) }

// must ends the test, or panics, if a call to method has any of these problems.
func (c *Cluster) must(method string, problems ...error) {
	c.reporter.Helper()
	if err := errors.Join(problems...); err != nil {
		c.reporter.Fatal(fmt.Sprintf("kmontest: %s: %v", method, err))
	}
}

// checkOpen comes before any question to kfake, which would wait for ever once closed.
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

func checkDuration(d, least, most time.Duration) error {
	if d < least || d > most {
		return fmt.Errorf("the duration %v is not between %v and %v", d, least, most)
	}
	return nil
}
