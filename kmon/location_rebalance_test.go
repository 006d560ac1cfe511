//go:build synctests

package kmon_test

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/kmon/health"
)

type (
	assignment = map[string][]int32
	offsets    = map[string]map[int32]kgo.Offset
)

func (s *site) saveOnRevoke(context.Context, *kgo.Client, assignment)    { s.saveOrder() }
func (s *site) invoiceOnRevoke(context.Context, *kgo.Client, assignment) { s.sendInvoice() }

// rebalance has another member join each group, once the first has settled.
func (s *site) rebalance(groups ...string) {
	time.Sleep(10 * time.Second)
	for _, group := range groups {
		s.member("joiner", kgo.ConsumerGroup(group))
	}
}

func TestLocationOfACallback(t *testing.T) {
	for name, option := range map[string]func(*site) kgo.Opt{
		"revoked":  func(s *site) kgo.Opt { return kgo.OnPartitionsRevoked(s.saveOnRevoke) },
		"assigned": func(s *site) kgo.Opt { return kgo.OnPartitionsAssigned(s.saveOnRevoke) },
		"fetched": func(s *site) kgo.Opt {
			return kgo.OnOffsetsFetched(func(context.Context, *kgo.Client, *kmsg.OffsetFetchResponse) error {
				s.saveOrder()
				return nil
			})
		},
		"adjust": func(s *site) kgo.Opt {
			return kgo.AdjustFetchOffsetsFn(func(_ context.Context, o offsets) (offsets, error) {
				s.saveOrder()
				return o, nil
			})
		},
		"autocommit": func(s *site) kgo.Opt {
			return kgo.AutoCommitCallback(func(*kgo.Client, *kmsg.OffsetCommitRequest, *kmsg.OffsetCommitResponse, error) { s.saveOrder() })
		},
		"too deep": func(s *site) kgo.Opt {
			return kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, assignment) { tooDeep(s.saveOrder) })
		},
	} {
		for protocolName, protocol := range map[string]kgo.Opt{"classic": kgo.WithHooks(), "KIP-848": kgo.ServerSideBalancer()} {
			atSite(t, name+", "+protocolName, func(s *site) {
				s.protocol = protocol
				s.traffic()
				s.member("a", option(s))
				s.rebalance(billing)
				s.requireAt("a", health.RebalanceBlocked, "saveOrder")
			})
		}
	}
}

func TestLocationOfARebalance(t *testing.T) {
	atSite(t, "of two clients with their own callbacks, beside a deep goroutine", func(s *site) {
		go tooDeep(func() { <-s.ctx.Done() })
		s.member("a", kgo.OnPartitionsRevoked(s.saveOnRevoke))
		s.member("b", kgo.OnPartitionsRevoked(s.invoiceOnRevoke), kgo.ConsumerGroup("other"))
		s.rebalance(billing, "other")
		s.requireAt("a", health.RebalanceBlocked, "saveOrder")
		s.requireAt("b", health.RebalanceBlocked, "sendInvoice")
	})
	atSite(t, "of two transact sessions", func(s *site) {
		for name, revoked := range map[string]func(context.Context, *kgo.Client, assignment){"a": s.saveOnRevoke, "b": s.invoiceOnRevoke} {
			opts, err := s.Monitor.Wrap(slices.Concat(s.ClientOptions(), []kgo.Opt{
				kgo.ClientID(name), kgo.TransactionalID(name), kgo.ConsumerGroup(name), kgo.ConsumeTopics(orders),
				kgo.OnPartitionsRevoked(revoked), kgo.WithContext(s.ctx),
			})...)
			require.NoError(s.t, err)
			session, err := kgo.NewGroupTransactSession(opts...)
			require.NoError(s.t, err)
			s.t.Cleanup(session.Close)
		}
		s.rebalance("a", "b")
		s.requireAt("a", health.RebalanceBlocked, "saveOrder")
		s.requireAt("b", health.RebalanceBlocked, "sendInvoice")
	})
	atSite(t, "after the member has lost its partitions", func(s *site) {
		s.member("a", kgo.OnPartitionsLost(s.saveOnRevoke))
		time.Sleep(10 * time.Second)
		s.FailHeartbeats(billing, kerr.UnknownMemberID)
		s.requireAt("a", health.RebalanceBlocked, "saveOrder")
	})
	atSite(t, "that waits for the callback of a commit", func(s *site) {
		s.traffic()
		cl := s.member("a")
		time.Sleep(3 * time.Second)
		cl.CommitOffsets(s.ctx, cl.UncommittedOffsets(), func(*kgo.Client, *kmsg.OffsetCommitRequest, *kmsg.OffsetCommitResponse, error) { s.saveOrder() })
		s.rebalance(billing)
		s.requireAt("a", health.RebalanceBlocked, "saveOrder")
	})
	atSite(t, "that waits for a poll, while another client's waits for a callback", func(s *site) {
		s.traffic()
		go s.consume(s.idleMember("a", kgo.BlockRebalanceOnPoll(), kgo.OnPartitionsRevoked(s.saveOnRevoke)), s.saveOrder)
		s.member("b", kgo.BlockRebalanceOnPoll(), kgo.OnPartitionsRevoked(s.invoiceOnRevoke), kgo.ConsumerGroup("other"))
		s.rebalance(billing, "other")
		f := s.requireAt("a", health.RebalanceBlocked, "saveOrder")
		require.Contains(s.t, f.Stack[1], "consume")
		s.requireAt("b", health.RebalanceBlocked, "sendInvoice")
	})
	atSite(t, "whose loop never allows it", func(s *site) {
		cl := s.idleMember("a", kgo.BlockRebalanceOnPoll())
		s.traffic()
		go s.consumeThroughHelper(cl, func() {})
		s.rebalance(billing)
		s.requireAt("a", health.RebalanceBlocked, "pollOnce")
	})
}
