package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/examples/internal/promtest"
	"example.com/kmon/kmon/kmontest"
)

// values are a query's results, by the values of their labels in the order of the labels' names.
// The labels that the scrape adds are left out.
type values = map[string]float64

func query(t require.TestingT, server promtest.Server, expression string) values {
	type result struct {
		Metric promtest.Labels
		Value  [2]json.Number // the time and the value
	}
	all := values{}
	for _, r := range promtest.Ask[struct{ Result []result }](t, server, "query", url.Values{"query": {expression}}).Result {
		var key []string
		for _, name := range slices.Sorted(maps.Keys(r.Metric)) {
			if !slices.Contains([]string{"__name__", "job", "instance", "namespace"}, name) {
				key = append(key, r.Metric[name])
			}
		}
		value, err := r.Value[1].Float64()
		require.NoError(t, err)
		all[strings.Join(key, " ")] = value
	}
	return all
}

// The queries have the shape of those in Grafana dashboard 7589, in Strimzi's dashboard and in
// the usual alert rules, with the variables filled in.
func TestPrometheusAnswersKafkaExportersQueries(t *testing.T) {
	if testing.Short() {
		t.Skip("it runs Prometheus in real time")
	}
	promtest.FindProgram(t, "prometheus")
	kit := kmontest.New(t, kmontest.WithTopic("orders", 2), kmontest.WithTopic("audit", 1))
	admin := newAdmin(t, kit)
	admin.produce("orders", 2000, 100)
	admin.produce("audit", 7)
	admin.commit("billing", "orders", 500, 100)
	kit.AdvanceRetention("orders", 0, 40)
	address := startProgram(t, brokersFlag(kit), "-interval=250ms").awaitAddress(t)
	server := promtest.Start(t, fmt.Sprintf(`
global: {scrape_interval: 1s}
scrape_configs:
  - job_name: kafka
    static_configs: [{targets: [%q], labels: {namespace: shop}}]
`, address))
	eventually(t, func(t *assert.CollectT) {
		assert.Equal(t, values{"billing orders": 1500}, query(t, server, `kafka_consumergroup_lag_sum`))
		assert.Len(t, query(t, server, `kafka_topic_partition_current_offset`), 3)
	})

	admin.produce("orders", 600, 600)
	admin.commit("billing", "orders", 800, 400)
	dropReplicaOfAudit(t, admin)
	const selected = `{job="kafka", namespace=~"shop", topic=~"orders|audit"}`
	const endMinusCommit = `kafka_topic_partition_current_offset - ignoring (consumergroup) group_right kafka_consumergroup_current_offset`
	wantExactly := map[string]values{
		`count(kafka_broker_info{namespace=~"shop"})`:                                          {"": 3},
		`count(kafka_topic_partitions` + selected + `)`:                                        {"": 2},
		`sum by (topic) (kafka_topic_partitions` + selected + `)`:                              {"orders": 2, "audit": 1},
		`sum(kafka_topic_partition_replicas` + selected + `)`:                                  {"": 9},
		`sum(kafka_topic_partition_in_sync_replica` + selected + `)`:                           {"": 8},
		`sum(kafka_topic_partition_under_replicated_partition` + selected + `)`:                {"": 1},
		`count(kafka_topic_partition_leader_is_preferred` + selected + ` < 1)`:                 {"": 1},
		`sum by (partition, topic) (kafka_topic_partition_current_offset` + selected + `)`:     {"0 orders": 2600, "1 orders": 700, "0 audit": 7},
		`sum by (partition, topic) (kafka_topic_partition_oldest_offset` + selected + `)`:      {"0 orders": 40, "1 orders": 0, "0 audit": 0},
		`sum by (consumergroup, topic) (kafka_consumergroup_lag` + selected + `)`:              {"billing orders": 2100},
		`sum by (consumergroup, partition, topic) (kafka_consumergroup_current_offset)`:        {"billing 0 orders": 800, "billing 1 orders": 400},
		`kafka_topic_partition_under_replicated_partition > 0`:                                 {"0 audit": 1},
		`min by (topic) (kafka_topic_partition_in_sync_replica) < 3`:                           {"audit": 2},
		`kafka_consumergroup_lag > 1000`:                                                       {"billing 0 orders": 1800},
		`changes(kafka_topic_partition_current_offset{topic!="__consumer_offsets"}[10m]) == 0`: {"0 audit": 0},

		// These match only if neither side has a label more than kafka_exporter gives it.
		`sum without (partition) (kafka_consumergroup_lag) == kafka_consumergroup_lag_sum`: {"billing orders": 2100},
		endMinusCommit: {"billing 0 orders": 1800, "billing 1 orders": 300},
		`kafka_consumergroup_members == sum without (topic) (kafka_consumergroup_current_offset_sum * 0)`: {"billing": 0},

		`sum(kmon_group_lag)`:         {"": 2100},
		`sum(kmon_exporter_kafka_up)`: {"": 1},
		`min(min_over_time(up[10m]))`: {"": 1},
	}
	// Prometheus extrapolates a little beyond the first and the last sample.
	wantAbout := map[string]values{
		`sum by (topic) (rate(kafka_topic_partition_current_offset{topic="orders"}[1m]))`:                   {"orders": 1200.0 / 60},
		`sum by (topic) (delta(kafka_topic_partition_current_offset{topic="orders"}[5m]) / 5)`:              {"orders": 1200.0 / 5},
		`sum by (consumergroup, topic) (delta(kafka_consumergroup_current_offset` + selected + `[5m]) / 5)`: {"billing orders": 600.0 / 5},
		`sum by (consumergroup) (delta(kafka_consumergroup_lag[15m])) > 0`:                                  {"billing": 600},
	}
	eventually(t, func(t *assert.CollectT) {
		for expression, want := range wantExactly {
			assert.Equal(t, want, query(t, server, expression), expression)
		}
		for expression, want := range wantAbout {
			got := query(t, server, expression)
			for key, value := range want {
				assert.InEpsilon(t, value, got[key], 0.2, expression)
			}
		}
	})
}

// dropReplicaOfAudit has the brokers say that the preferred leader of audit is out of sync, and
// that all other partitions have three replicas in sync. kfake cannot get there by itself.
func dropReplicaOfAudit(t *testing.T, a admin) {
	metadata, err := kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), a.client.SeedBrokers()[0])
	require.NoError(t, err)
	for _, topic := range metadata.Topics {
		for i := range topic.Partitions {
			p := &topic.Partitions[i]
			p.Replicas = []int32{p.Leader, (p.Leader + 1) % 3, (p.Leader + 2) % 3}
			p.ISR = slices.Clone(p.Replicas)
			if *topic.Topic == "audit" {
				slices.Reverse(p.Replicas)
				p.ISR = p.Replicas[1:]
			}
		}
	}
	fake := a.kit.Kfake()
	fake.ControlKey(kmsg.Metadata.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		fake.KeepControl()
		response := *metadata
		response.Version = req.GetVersion()
		return &response, nil, true
	})
}
