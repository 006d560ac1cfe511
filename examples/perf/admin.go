package main

import (
	"cmp"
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
)

const (
	ownTopicPrefix = "kmon-perf-"
	lookupInterval = 100 * time.Millisecond // between attempts to read a new topic's end offsets
)

// A target is the topic under load, and where its partitions ended beforehand.
type target struct {
	name string
	ends map[int32]kgo.Offset
}

// An admin creates and deletes the topic. Its client is not monitored, so it gets no advice.
type admin struct {
	cfg      config
	client   *kadm.Client
	ownTopic string // set if it may have been created
}

func dialAdmin(ctx context.Context, cfg config) (*admin, error) {
	client, err := kgo.NewClient(append(slices.Clone(cfg.clientOpts), kgo.MetadataMinAge(lookupInterval))...)
	if err != nil {
		return nil, err
	}
	// A connection's handshake does not heed the request's context.
	answered := make(chan error, 1)
	go func() { answered <- client.Ping(ctx) }()
	select {
	case err = <-answered:
	case <-ctx.Done():
		err = errors.New("interrupted")
	case <-time.After(cfg.timeout):
		err = fmt.Errorf("no answer within %v", cfg.timeout)
	}
	if err != nil {
		client.Close()
		return nil, fmt.Errorf("cannot reach the cluster at %s: %w", cfg.connection.Brokers, err)
	}
	return &admin{cfg: cfg, client: kadm.NewClient(client)}, nil
}

func (a *admin) close() { a.client.Close() }

func (a *admin) prepareTopic(ctx context.Context) (target, error) {
	ctx, cancel := context.WithTimeout(ctx, a.cfg.timeout)
	defer cancel()
	if a.cfg.topic == "" {
		if err := a.createOwnTopic(ctx); err != nil {
			return target{}, err
		}
	}
	name := cmp.Or(a.cfg.topic, a.ownTopic)
	for {
		ends, err := a.endOffsets(ctx, name)
		if err == nil {
			return target{name, ends}, nil
		}
		// Brokers take a moment to learn of a new topic.
		if a.ownTopic != "" && kerr.IsRetriable(err) {
			select {
			case <-time.After(lookupInterval):
				continue
			case <-ctx.Done():
			}
		}
		return target{}, fmt.Errorf("cannot read topic %s: %w", name, err)
	}
}

func (a *admin) createOwnTopic(ctx context.Context) error {
	const brokersDefault = -1
	name := ownTopicPrefix + strings.ToLower(rand.Text()[:12])
	created, err := a.client.CreateTopic(ctx, int32(a.cfg.partitions), int16(cmp.Or(a.cfg.replicas, brokersDefault)), nil, name)
	// After a timeout or a retriable error the topic may exist, and must be deleted at the end.
	kafkaErr, isKafkaErr := errors.AsType[*kerr.Error](err)
	refused := isKafkaErr && !kafkaErr.Retriable
	if !refused {
		a.ownTopic = name
	}
	if err != nil {
		return fmt.Errorf("cannot create topic %s (-topic uses one that exists): %w %s", name, err, created.ErrMessage)
	}
	return nil
}

func (a *admin) endOffsets(ctx context.Context, topic string) (map[int32]kgo.Offset, error) {
	listed, err := a.client.ListEndOffsets(ctx, topic)
	if err := cmp.Or(err, listed.Error()); err != nil {
		return nil, err
	}
	if len(listed[topic]) == 0 {
		return nil, kerr.UnknownTopicOrPartition
	}
	ends := map[int32]kgo.Offset{}
	for partition, end := range listed[topic] {
		ends[partition] = kgo.NewOffset().At(end.Offset)
	}
	return ends, nil
}

func (a *admin) deleteOwnTopic(ctx context.Context) error {
	if a.ownTopic == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, a.cfg.timeout)
	defer cancel()
	if _, err := a.client.DeleteTopic(ctx, a.ownTopic); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return fmt.Errorf("topic %s may be left behind: %w", a.ownTopic, err)
	}
	return nil
}
