//go:build synctests

package kmon_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.opentelemetry.io/otel/metric"

	"example.com/kmon/internal/metrics"
	"example.com/kmon/internal/test/collected"
	"example.com/kmon/internal/test/workload"
	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
	"example.com/kmon/lag"
)

// In virtual time all clusters have the same addresses, as well as the same ID.
const (
	firstCluster  = "127.0.0.1:9092"
	secondCluster = "127.0.0.1:9092-2"
)

// outsideParts are the three that look at one cluster.
type outsideParts struct {
	view    *cluster.View
	canary  *canary.Canary
	watcher *lag.Watcher
}

func (p outsideParts) names() []string {
	return []string{p.view.ClusterName(), p.canary.ClusterName(), p.watcher.ClusterName()}
}

func (p outsideParts) close() {
	p.view.Close()
	p.canary.Close()
	p.watcher.Close()
}

func attachOutsideParts(t *testing.T, to, of *kmontest.Kit, provider metric.MeterProvider) (p outsideParts) {
	var err error
	p.view, err = cluster.New(of.ClientOptions(), cluster.WithMeterProvider(provider))
	require.NoError(t, err)
	p.canary, err = canary.New(of.ClientOptions(), "canary", canary.WithMeterProvider(provider))
	require.NoError(t, err)
	p.watcher, err = lag.NewWatcher(of.ClientOptions(), lag.WithMeterProvider(provider))
	require.NoError(t, err)
	t.Cleanup(p.close)
	to.Monitor.Attach(p.view)
	to.Monitor.Attach(p.canary)
	to.Monitor.AttachWatcher(p.watcher)
	return p
}

// withTwoClusters gives each a stopped group named billing, with a lag of 10 and of 20.
func withTwoClusters(t *testing.T, script func(t *testing.T, first, second *kmontest.Kit)) {
	t.Parallel()
	kmontest.Virtual(t, func(t *testing.T) {
		newKit := func(backlog int) *kmontest.Kit {
			k := kmontest.New(t, kmontest.WithTopic(orders, 3), kmontest.WithTopic("canary", 3))
			cl, err := kgo.NewClient(append(k.ClientOptions(), workload.Manual())...)
			require.NoError(t, err)
			defer cl.Close()
			workload.Send(t, cl, orders, 0, backlog)
			var start kadm.Offsets
			start.AddOffset(orders, 0, 0, -1)
			require.NoError(t, kadm.NewClient(cl).CommitAllOffsets(t.Context(), billing, start))
			return k
		}
		first, second := newKit(10), newKit(20)
		require.Equal(t, first.SeedBrokers(), second.SeedBrokers())
		script(t, first, second)
	})
}

func clustersWith(code health.Code, findings []health.Finding) (names []string) {
	for _, f := range findings {
		if f.Code == code {
			names = append(names, f.Cluster)
		}
	}
	slices.Sort(names)
	return names
}

func TestTwoClustersOnOneProviderHaveSeriesOfTheirOwn(t *testing.T) {
	withTwoClusters(t, func(t *testing.T, first, second *kmontest.Kit) {
		assert.Equal(t, slices.Repeat([]string{firstCluster}, 3), attachOutsideParts(t, first, first, first.Provider).names())
		parts := attachOutsideParts(t, first, second, first.Provider)
		assert.Equal(t, slices.Repeat([]string{secondCluster}, 3), parts.names())
		time.Sleep(time.Minute)
		fault := second.RefuseDials(1)
		time.Sleep(2 * time.Minute)
		require.Positive(t, fault.Hits())

		inFirst, inSecond := metrics.KeyCluster.String(firstCluster), metrics.KeyCluster.String(secondCluster)
		broker := metrics.KeyBroker.String("1")
		for _, name := range []string{metrics.ClusterBrokerAnswers.Name, metrics.CanaryAvailability.Name} {
			first.RequireMetric(name, 1, inFirst, broker)
			first.RequireMetric(name, 0, inSecond, broker)
		}
		first.RequireMetric(metrics.FindingActive.Name, 0, inFirst, metrics.KeyCode.String(string(health.BrokerDown)))
		first.RequireMetric(metrics.FindingActive.Name, 1, inSecond, metrics.KeyCode.String(string(health.BrokerDown)))
		assert.Equal(t, []string{secondCluster}, clustersWith(health.BrokerDown, parts.view.Findings()))
		assert.Equal(t, []string{secondCluster}, clustersWith(health.CanaryFailing, parts.canary.Findings()))

		fault.Undo()
		first.WaitMetric(metrics.GroupLag.Name, 10, inFirst)
		first.WaitMetric(metrics.GroupLag.Name, 20, inSecond)
		for name, points := range collected.From(t, first.Reader) {
			assert.Len(t, points, len(points.With(inFirst))+len(points.With(inSecond)), "every series of %s names its cluster", name)
		}
	})
}

func TestTheSameFindingInTwoClustersIsTwoFindings(t *testing.T) {
	for name, shared := range map[string]bool{"one provider": true, "two providers": false} {
		t.Run(name, func(t *testing.T) {
			withTwoClusters(t, func(t *testing.T, first, second *kmontest.Kit) {
				var mu sync.Mutex
				changed := map[health.ChangeKind][]health.Finding{}
				first.Monitor.Subscribe(func(c health.Change) {
					mu.Lock()
					defer mu.Unlock()
					changed[c.Kind] = append(changed[c.Kind], c.Finding)
				})
				provider := second.Provider
				if shared {
					provider = first.Provider
				}
				attachOutsideParts(t, first, first, first.Provider)
				attachOutsideParts(t, first, second, provider)
				both := []string{firstCluster, secondCluster}
				requireInBoth := func(code health.Code) {
					require.Equal(t, both, clustersWith(code, first.Monitor.Report().Findings))
					for _, name := range both {
						first.RequireMetric(metrics.FindingActive.Name, 1, metrics.KeyCluster.String(name), metrics.KeyCode.String(string(code)))
					}
				}

				time.Sleep(10 * time.Minute)
				requireInBoth(health.GroupStopped)
				first.RefuseDials(1)
				fault := second.RefuseDials(1)
				time.Sleep(2 * time.Minute)
				requireInBoth(health.BrokerDown)
				requireInBoth(health.CanaryFailing)

				report := first.Monitor.Report()
				page := httptest.NewRecorder()
				first.Monitor.Handler().ServeHTTP(page, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil))
				for i, name := range both {
					assert.Equal(t, name, report.Clusters[i].Cluster)
					assert.Equal(t, name, report.Canaries[i].Cluster)
					assert.Equal(t, name, report.Groups[i].Cluster)
					assert.Contains(t, page.Body.String(), " in "+name+"</small>")
					assert.Contains(t, page.Body.String(), "cluster "+name+" · broker 1")
					assert.Contains(t, page.Body.String(), "<h2>Cluster</h2><span>"+name+"</span>")
					assert.Contains(t, page.Body.String(), "<h2>Canary</h2><span>cluster "+name+"</span>")
				}

				fault.Undo()
				time.Sleep(2 * time.Minute)
				mu.Lock()
				defer mu.Unlock()
				assert.Equal(t, both, clustersWith(health.BrokerDown, changed[health.Started]))
				assert.Equal(t, []string{secondCluster}, clustersWith(health.BrokerDown, changed[health.Cleared]))
			})
		})
	}
}

func TestAClusterThatIsDownFromTheStartHasItsName(t *testing.T) {
	withTwoClusters(t, func(t *testing.T, first, second *kmontest.Kit) {
		fault := second.RefuseDials(0, 1, 2)
		attachOutsideParts(t, first, first, first.Provider)
		parts := attachOutsideParts(t, first, second, first.Provider)
		time.Sleep(2 * time.Minute)
		require.Positive(t, fault.Hits())
		findings := first.Monitor.Report().Findings
		assert.GreaterOrEqual(t, len(findings), 3, "each part has one")
		for _, f := range findings {
			assert.Equal(t, secondCluster, f.Cluster, f)
		}

		fault.Undo()
		first.WaitMetric(metrics.GroupLag.Name, 20, metrics.KeyCluster.String(secondCluster))
		assert.Equal(t, slices.Repeat([]string{secondCluster}, 3), parts.names())
	})
}

func TestAReplacementTakesOverTheNameOfAClosedPart(t *testing.T) {
	withTwoClusters(t, func(t *testing.T, first, _ *kmontest.Kit) {
		closed := attachOutsideParts(t, first, first, first.Provider)
		closed.close() // but not detached
		assert.Equal(t, []string{"", "", ""}, closed.names())
		parts := attachOutsideParts(t, first, first, first.Provider)
		first.Monitor.Attach(parts.view)
		first.Monitor.AttachWatcher(parts.watcher)
		time.Sleep(10 * time.Minute)
		assert.Equal(t, []string{firstCluster}, clustersWith(health.GroupStopped, first.Monitor.Report().Findings))

		first.RefuseDials(1)
		time.Sleep(2 * time.Minute)
		assert.Equal(t, []string{firstCluster}, clustersWith(health.BrokerDown, first.Monitor.Report().Findings))
	})
}

func TestAClusterCanBeNamed(t *testing.T) {
	withTwoClusters(t, func(t *testing.T, k, _ *kmontest.Kit) {
		open := func(name string) (p outsideParts, errs [3]error) {
			p.view, errs[0] = cluster.New(k.ClientOptions(), cluster.WithMeterProvider(k.Provider), cluster.WithClusterName(name))
			p.canary, errs[1] = canary.New(k.ClientOptions(), "canary", canary.WithMeterProvider(k.Provider), canary.WithClusterName(name))
			p.watcher, errs[2] = lag.NewWatcher(k.ClientOptions(), lag.WithMeterProvider(k.Provider), lag.WithClusterName(name))
			return p, errs
		}
		for _, c := range [][2]string{{"main", "main"}, {"main", "main"}, {"a\xff", "a\uFFFD"}} {
			parts, errs := open(c[0])
			require.Zero(t, errs)
			t.Cleanup(parts.close)
			assert.Equal(t, slices.Repeat([]string{c[1]}, 3), parts.names())
			assert.Equal(t, c[1], parts.view.Snapshot().Cluster, "before the first sample")
		}
		_, errs := open("")
		for _, err := range errs {
			require.ErrorContains(t, err, "WithClusterName: the name is empty")
		}
	})
}

func attachNamedParts(t *testing.T, k *kmontest.Kit, provider metric.MeterProvider, canaryTopic string) (p outsideParts) {
	var err error
	p.view, err = cluster.New(k.ClientOptions(), cluster.WithMeterProvider(provider), cluster.WithClusterName("prod"))
	require.NoError(t, err)
	p.canary, err = canary.New(k.ClientOptions(), canaryTopic, canary.WithMeterProvider(provider), canary.WithClusterName("prod"))
	require.NoError(t, err)
	p.watcher, err = lag.NewWatcher(k.ClientOptions(), lag.WithMeterProvider(provider), lag.WithClusterName("prod"))
	require.NoError(t, err)
	t.Cleanup(p.close)
	k.Monitor.Attach(p.view)
	k.Monitor.Attach(p.canary)
	k.Monitor.AttachWatcher(p.watcher)
	return p
}

func TestPartsThatShareAGivenNameCountOnce(t *testing.T) {
	for name, shared := range map[string]bool{"one provider": true, "two providers": false} {
		t.Run(name, func(t *testing.T) {
			withTwoClusters(t, func(t *testing.T, k, other *kmontest.Kit) {
				prod := metrics.KeyCluster.String("prod")
				requireOnce := func() {
					k.RequireMetric(metrics.GroupLag.Name, 10, prod)
					k.RequireMetric(metrics.GroupPartitions.Name, 1, prod)
					k.RequireMetric(metrics.ClusterPartitions.Name, 6, prod)
					k.RequireMetric(metrics.CanaryPartitions.Name, 3, prod)
					k.RequireMetric(metrics.FindingActive.Name, 1, metrics.KeyCode.String(string(health.GroupStopped)))
					report := k.Monitor.Report()
					require.Equal(t, []string{"prod"}, clustersWith(health.GroupStopped, report.Findings))
					require.Len(t, report.Groups, 1)
					require.Equal(t, lag.Stopped, report.Groups[0].Status)
				}
				old := attachNamedParts(t, k, k.Provider, "canary")
				time.Sleep(10 * time.Minute)

				provider := other.Provider
				if shared {
					provider = k.Provider
				}
				parts := attachNamedParts(t, k, provider, "canary")
				assert.Equal(t, []string{"prod", "prod", "prod"}, parts.names())
				time.Sleep(time.Minute)
				require.Equal(t, lag.Stopped, parts.watcher.Groups()[0].Status)
				requireOnce()
				if shared {
					old.close()
					time.Sleep(time.Minute)
					requireOnce()
				}

				k.RefuseDials(1)
				time.Sleep(2 * time.Minute)
				findings := k.Monitor.Report().Findings
				assert.Equal(t, []string{"prod"}, clustersWith(health.BrokerDown, findings))
				assert.Equal(t, []string{"prod"}, clustersWith(health.CanaryFailing, findings))
			})
		})
	}
}

func TestOfTwoWatchersOfAClusterTheWorseStatusCounts(t *testing.T) {
	withTwoClusters(t, func(t *testing.T, k, _ *kmontest.Kit) {
		seldom, err := lag.NewWatcher(k.ClientOptions(), lag.WithMeterProvider(k.Provider), lag.WithClusterName("prod"), lag.WithInterval(time.Hour))
		require.NoError(t, err)
		defer seldom.Close()
		k.Monitor.AttachWatcher(seldom)
		attachNamedParts(t, k, k.Provider, "canary")
		time.Sleep(10 * time.Minute)
		require.NotEqual(t, lag.Stopped, seldom.Groups()[0].Status)

		k.RequireMetric(metrics.GroupPartitions.Name, 1)
		k.RequireMetric(metrics.GroupPartitions.Name, 1, metrics.KeyStatus.String(string(lag.Stopped)))
		groups := k.Monitor.Report().Groups
		require.Len(t, groups, 1)
		assert.Equal(t, lag.Stopped, groups[0].Status)
	})
}

func TestCanariesOfTwoTopicsShareAGivenName(t *testing.T) {
	withTwoClusters(t, func(t *testing.T, k, _ *kmontest.Kit) {
		require.NoError(t, k.Kfake().CreateTopic("second", 3, nil))
		for _, topic := range []string{"canary", "second"} {
			attachNamedParts(t, k, k.Provider, topic)
			time.Sleep(time.Minute)
			k.RequireMetric(metrics.CanaryPartitions.Name, 3, metrics.KeyCluster.String("prod"), metrics.KeyTopic.String(topic))
		}
		k.RefuseDials(0, 1, 2)
		time.Sleep(2 * time.Minute)
		topics := map[string]string{}
		for _, f := range k.Monitor.Report().Findings {
			if f.Code == health.CanaryFailing {
				topics[f.Topic] = f.Cluster
			}
		}
		assert.Equal(t, map[string]string{"canary": "prod", "second": "prod"}, topics)
	})
}

func TestTheMostSevereOfARepeatedFindingIsShown(t *testing.T) {
	withTwoClusters(t, func(t *testing.T, k, _ *kmontest.Kit) {
		k.Monitor.Attach(health.SourceFunc(func() []health.Finding {
			return []health.Finding{{Code: "link_down", Severity: health.Critical}, {Code: "mirror_behind", Severity: health.Warning, SymptomOf: "link_down"}}
		}))
		k.Monitor.Attach(health.SourceFunc(func() []health.Finding {
			return []health.Finding{{Code: "mirror_behind", Severity: health.Critical}}
		}))
		findings := k.Monitor.Report().Findings
		require.Len(t, findings, 2)
		assert.Equal(t, health.Critical, findings[1].Severity)
	})
}

func TestASourceOfOnesOwnNamesItsClusters(t *testing.T) {
	withTwoClusters(t, func(t *testing.T, k, _ *kmontest.Kit) {
		k.Monitor.Attach(health.SourceFunc(func() []health.Finding {
			return []health.Finding{{Code: "mirror_behind", Cluster: "east"}, {Code: "mirror_behind", Cluster: "west\xff"}}
		}))
		assert.Equal(t, []string{"east", "west\uFFFD"}, clustersWith("mirror_behind", k.Monitor.Report().Findings))
		k.RequireMetric(metrics.FindingActive.Name, 1, metrics.KeyCluster.String("east"))
	})
}

func TestAnotherClustersTopicGivesNoAdvice(t *testing.T) {
	withTwoClusters(t, func(t *testing.T, first, second *kmontest.Kit) {
		require.NoError(t, first.Kfake().CreateTopic("strict", 1, map[string]string{"min.insync.replicas": "2"}))
		require.NoError(t, second.Kfake().CreateTopic("strict", 1, map[string]string{"min.insync.replicas": "3"}))
		workload.Send(t, first.NewClient(workload.Manual()), "strict", 0, 1)
		attachOutsideParts(t, first, first, first.Provider)
		attachOutsideParts(t, first, second, first.Provider)
		time.Sleep(time.Minute)
		assert.Empty(t, first.Monitor.Advise())
	})
}
