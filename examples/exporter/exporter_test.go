//go:build synctests

package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/kmontest"
	"example.com/kmon/lag"
)

func (r *running) findings(code health.Code) (found []health.Finding) {
	for _, f := range r.monitor.Report().Findings {
		if f.Code == code {
			found = append(found, f)
		}
	}
	return found
}

func TestWithKafkaDownAtTheStartItSaysSoAndRecovers(t *testing.T) {
	for name, stage := range map[string]func(*kmontest.Kit) *kmontest.Fault{
		"refused": func(kit *kmontest.Kit) *kmontest.Fault { return kit.RefuseDials() },
		"silent":  func(kit *kmontest.Kit) *kmontest.Fault { return kit.SilenceBroker(kmontest.AllBrokers) },
	} {
		t.Run(name, func(t *testing.T) {
			kmontest.Virtual(t, func(t *testing.T) {
				kit := kmontest.New(t, kmontest.WithTopic("orders", 1))
				admin := newAdmin(t, kit)
				admin.produce("orders", 5)
				admin.commit("billing", "orders", 5)
				admin.client.Close()
				fault := stage(kit)
				r := startExporter(t, kit, "-cluster-name=main", "-canary=probes", "-canary-create")
				assert.Regexp(t, `(?m)^kmon_exporter_kafka_up\S* 0$`, r.get("/metrics"))

				time.Sleep(time.Minute)
				require.Positive(t, fault.Hits())
				brokerDown := `(?m)^kmon_finding_active{kmon_cluster_name="main",kmon_finding_code="broker_down",kmon_finding_severity="critical".* 1$`
				assert.Regexp(t, brokerDown, r.get("/metrics"))
				assert.Contains(t, r.log.String(), "cannot reach Kafka, and will keep trying")
				time.Sleep(time.Hour)
				assert.Regexp(t, `(?m)^kmon_exporter_kafka_up\S* 0$`, r.get("/metrics"))
				assert.NotContains(t, r.get("/metrics"), "\nkafka_")
				assert.Contains(t, r.get("/"), "broker_down")
				for _, probe := range []string{"/livez", "/readyz", "/healthz"} {
					assert.Equal(t, "ok\n", r.get(probe))
				}

				fault.Undo()
				time.Sleep(time.Minute)
				metrics := r.get("/metrics")
				assert.Regexp(t, `(?m)^kmon_exporter_kafka_up\S* 1$`, metrics)
				assert.Contains(t, metrics, `kafka_consumergroup_lag{consumergroup="billing",partition="0",topic="orders"} 0`)
				assert.Contains(t, metrics, `kafka_topic_partitions{topic="probes"} 3`)
				assert.Regexp(t, `(?m)^kmon_canary_\S*kmon_cluster_name="main"`, metrics)
				report := r.monitor.Report()
				assert.Empty(t, report.Canaries[0].NotRunning)
				assert.Empty(t, report.Findings)
			})
		})
	}
}

func TestTheFirstFailedSampleShowsThatKafkaIsDown(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		kit := kmontest.New(t)
		r := startExporter(t, kit, "-interval=5s")
		time.Sleep(time.Second)
		require.Regexp(t, `(?m)^kmon_exporter_kafka_up\S* 1$`, r.get("/metrics"))
		fault := kit.RefuseDials()
		time.Sleep(5 * time.Second)
		require.Positive(t, fault.Hits())
		assert.Regexp(t, `(?m)^kmon_exporter_kafka_up\S* 0$`, r.get("/metrics"))
	})
}

func TestClosingDoesNotWaitForSilentBrokers(t *testing.T) {
	for _, connected := range []time.Duration{0, time.Minute} {
		kmontest.Virtual(t, func(t *testing.T) {
			kit := kmontest.New(t, kmontest.WithTopic("probes", 3))
			r := startExporter(t, kit, "-canary=probes")
			time.Sleep(connected)
			fault := kit.SilenceBroker(kmontest.AllBrokers)
			time.Sleep(92 * time.Second)
			require.Positive(t, fault.Hits())
			require.NotEmpty(t, r.findings(health.BrokerDown))

			began := time.Now()
			r.close()
			assert.LessOrEqual(t, time.Since(began), time.Second)
			assert.NotContains(t, r.log.String(), "finding cleared")
		})
	}
}

func TestFiltersApplyToEverythingThatIsServed(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		topics := []string{"shop.orders", "shop.scratch", "payroll"}
		groups := []string{"app-billing", "app-tryout", "backfill"}
		kit := kmontest.New(t, kmontest.WithTopic(topics[0], 1), kmontest.WithTopic(topics[1], 1), kmontest.WithTopic(topics[2], 1))
		admin := newAdmin(t, kit)
		for _, topic := range topics {
			admin.produce(topic, 5)
			for _, group := range groups {
				admin.commit(group, topic, 1)
			}
		}
		unfiltered := startExporter(t, kit)
		filtered := startExporter(t, kit, "-topic-filter=^shop", "-topic-exclude=scratch", "-group-filter=^app-", "-group-exclude=tryout")
		time.Sleep(10 * time.Minute)

		require.Len(t, unfiltered.findings(health.GroupStopped), 9)
		assert.Len(t, filtered.findings(health.GroupStopped), 1)
		for _, path := range []string{"/metrics", "/", "/report.json"} {
			for _, name := range []string{"shop.scratch", "payroll", "app-tryout", "backfill"} {
				require.Contains(t, unfiltered.get(path), name, path)
				assert.NotContains(t, filtered.get(path), name, path)
			}
			assert.Contains(t, filtered.get(path), "shop.orders", path)
			assert.Contains(t, filtered.get(path), "app-billing", path)
		}
	})
}

func TestEachFormOfTheTimeLagLimitReachesItsGroups(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		kit := kmontest.New(t, kmontest.WithTopic("orders", 1))
		want := map[string]lag.Seconds{"mail": 600, "etl-daily": 3600, "etl-live": 30, "team=a": 120, "/shop/web": 180}
		for group := range want {
			newAdmin(t, kit).commit(group, "orders", 0)
		}
		r := startExporter(t, kit, "-max-time-lag=10m", "-max-time-lag=/^etl-/=1h", "-max-time-lag=etl-live=30s",
			"-max-time-lag=team=a=2m", "-max-time-lag=/shop/web=3m")
		time.Sleep(time.Minute)

		limits := map[string]lag.Seconds{}
		for _, g := range r.monitor.Report().Groups {
			limits[g.Name] = *g.MaxTimeLag
		}
		assert.Equal(t, want, limits)
	})
}

func TestAGroupOverItsLimitIsInTheMetricsUnlessItsTopicIsExcluded(t *testing.T) {
	kmontest.Virtual(t, func(t *testing.T) {
		kit := kmontest.New(t, kmontest.WithTopic("orders", 1), kmontest.WithTopic("scratch", 1))
		admin := newAdmin(t, kit)
		admin.commit("billing", "orders", 0)
		admin.commit("mail", "orders", 0)
		admin.commit("billing", "scratch", 0)
		r := startExporter(t, kit, "-max-time-lag=1h", "-max-time-lag=billing=1m", "-topic-exclude=scratch")
		time.Sleep(time.Minute)
		admin.produce("scratch", 1)
		time.Sleep(2 * time.Minute)
		assert.Empty(t, r.findings(health.TimeLagExceeded))

		admin.produce("orders", 1)
		time.Sleep(time.Minute + 30*time.Second)
		assert.Len(t, r.findings(health.TimeLagExceeded), 1)
		assert.Regexp(t, `(?m)^kmon_finding_age_seconds{.*"time_lag_exceeded".*messaging_consumer_group_name="billing"`, r.get("/metrics"))
	})
}
