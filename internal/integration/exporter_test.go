package integration

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/kmon"
	clusterview "example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
)

// The exporter runs with the ACLs that docs/exporter.md lists, and no others.
func TestExporterAgreesWithKafkaUnderTheDocumentedACLs(t *testing.T) {
	c := newCluster(t)
	c.skipUnlessScripted()
	binary := filepath.Join(t.TempDir(), "exporter")
	output, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../../examples/exporter").CombinedOutput()
	require.NoError(t, err, "%s", output)

	topic, unread := c.newTopic(3), c.newTopic(1)
	probes := c.uniqueName()
	c.topics[probes] = replicationFactor
	running, stopped := c.newConsumerGroup(topic), c.newGroup()
	c.stageBacklog(topic, stopped, running.name)
	c.newClient(running.memberOpts("reader", kgo.DisableAutoCommit())...)
	running.awaitSettled(stickyProtocol, "reader")
	want := c.seriesOfTopics(topic, unread)
	want.addGroups(c.groupToolTables(t, stopped, running.name))
	want["kafka_consumergroup_members "+stopped] = 0
	want["kafka_consumergroup_members "+running.name] = 1
	require.EqualValues(t, 7, want[fmt.Sprintf("kafka_consumergroup_lag %s 1 %s", stopped, topic)], "4 records, and 3 behind the open transaction")
	require.EqualValues(t, 6, want["kafka_topic_partition_oldest_offset 0 "+topic])

	c.allowOnly(kmsg.ACLResourceTypeCluster, "kafka-cluster", kmsg.ACLOperationDescribe)
	for _, name := range []string{topic, unread} {
		c.allowOnly(kmsg.ACLResourceTypeTopic, name, kmsg.ACLOperationDescribe, kmsg.ACLOperationDescribeConfigs, kmsg.ACLOperationRead)
	}
	for _, name := range []string{stopped, running.name} {
		c.allowOnly(kmsg.ACLResourceTypeGroup, name, kmsg.ACLOperationDescribe)
	}
	c.allowOnly(kmsg.ACLResourceTypeTopic, probes, kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate)
	require.Error(t, c.newClient(c.restrictedOpts()...).ProduceSync(t.Context(), &kgo.Record{Topic: unread}).FirstErr(), "the ACLs are in force")

	url := startExporter(t, binary, "-brokers", strings.TrimSpace(runScript(t, "sasl-seeds")), "-sasl=scram-sha-256", "-sasl-user", saslUser,
		"-interval=1s", "-canary", probes, "-canary-create",
		"-topic-filter", topic, "-topic-filter", unread, "-group-filter", stopped+"|"+running.name)
	eventually(t, "the exporter gives Kafka's answers, and is denied nothing", func(t *assert.CollectT) {
		assert.Equal(t, want, scrapeKafkaSeries(t, url))

		var report kmon.Report
		require.NoError(t, json.Unmarshal([]byte(download(t, url+"/report.json")), &report))
		available := clusterview.Check{Availability: clusterview.Available}
		assert.Equal(t, clusterview.Checks{
			Metadata: available, Quorum: available, Reassignments: available, TopicConfigs: available, LogDirs: available, Offsets: available,
		}, report.Clusters[0].Checks)
		require.Len(t, report.Groups, 2)
		for _, g := range report.Groups {
			assert.NotNil(t, g.TimeLag, "it takes a fetch, since the backlog is older than the exporter")
		}
		require.Len(t, report.Canaries[0].Brokers, replicationFactor)
		for _, b := range report.Canaries[0].Brokers {
			assert.NotNil(t, b.Median.EndToEnd)
		}
		assert.False(t, slices.ContainsFunc(report.Findings, func(f health.Finding) bool { return f.Code == health.MonitorDegraded }))
	})
}

// stageBacklog leaves the groups behind the log's start in partition 0, behind an open
// transaction in partition 1, and without a commit in partition 2.
func (c *cluster) stageBacklog(topic string, groups ...string) {
	ctx := c.t.Context()
	produce := func(client *kgo.Client, partition int32, count int) {
		for range count {
			require.NoError(c.t, client.ProduceSync(ctx, &kgo.Record{Topic: topic, Partition: partition}).FirstErr())
		}
	}
	manual := kgo.RecordPartitioner(kgo.ManualPartitioner())
	plain := c.newClient(manual)
	for partition := range int32(3) {
		produce(plain, partition, 10)
	}
	transactional := c.newClient(manual, kgo.TransactionalID(c.uniqueName()), kgo.TransactionTimeout(5*waitTimeout))
	require.NoError(c.t, transactional.BeginTransaction())
	produce(transactional, 1, 3)
	c.t.Cleanup(func() {
		ctx, cancel := attemptContext()
		defer cancel()
		assert.NoError(c.t, transactional.EndTransaction(ctx, kgo.TryAbort))
	})

	var starts, commits kadm.Offsets
	starts.AddOffset(topic, 0, 6, -1)
	deleted, err := c.admin.DeleteRecords(ctx, starts)
	require.NoError(c.t, err)
	require.NoError(c.t, deleted.Error())
	commits.AddOffset(topic, 0, 2, -1)
	commits.AddOffset(topic, 1, 6, -1)
	for _, group := range groups {
		eventually(c.t, "the offsets are committed", func(t *assert.CollectT) {
			require.NoError(t, c.admin.CommitAllOffsets(ctx, group, commits))
		})
	}
}

// allowOnly gives the SASL user these operations on a resource, which denies it all others.
func (c *cluster) allowOnly(resource kmsg.ACLResourceType, name string, ops ...kmsg.ACLOperation) {
	c.t.Cleanup(func() { c.deleteACLs(resource, name) })
	req := kmsg.NewPtrCreateACLsRequest()
	for _, op := range ops {
		req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: resource, ResourceName: name, ResourcePatternType: kadm.ACLPatternLiteral,
			Principal: "User:" + saslUser, Host: "*", Operation: op, PermissionType: kmsg.ACLPermissionTypeAllow,
		})
	}
	_, err := req.RequestWith(c.t.Context(), c.raw)
	require.NoError(c.t, err)
	c.awaitACLs(resource, name, len(ops))
}

// kafkaSeries holds values by a series' name and the values of its labels, with spaces between.
type kafkaSeries map[string]int64

// seriesOfTopics asks Kafka for what the series of the brokers and the topics should be.
func (c *cluster) seriesOfTopics(topics ...string) kafkaSeries {
	ctx := c.t.Context()
	// Each listener has addresses of its own.
	metadata, err := kadm.NewClient(c.newClient(c.restrictedOpts()...)).Metadata(ctx, topics...)
	require.NoError(c.t, err)
	starts, err := c.admin.ListStartOffsets(ctx, topics...)
	require.NoError(c.t, err)
	ends, err := c.admin.ListEndOffsets(ctx, topics...)
	require.NoError(c.t, err)

	series := kafkaSeries{"kafka_brokers": int64(len(metadata.Brokers))}
	for _, b := range metadata.Brokers {
		series[fmt.Sprintf("kafka_broker_info %s:%d %d", b.Host, b.Port, b.NodeID)] = 1
	}
	for _, topic := range topics {
		series["kafka_topic_partitions "+topic] = int64(len(metadata.Topics[topic].Partitions))
		for index, p := range metadata.Topics[topic].Partitions {
			require.Equal(c.t, p.Replicas[0], p.Leader)
			require.ElementsMatch(c.t, p.Replicas, p.ISR)
			for name, value := range map[string]int64{
				"current_offset": ends[topic][index].Offset, "oldest_offset": starts[topic][index].Offset,
				"leader": int64(p.Leader), "leader_is_preferred": 1,
				"replicas": int64(len(p.Replicas)), "in_sync_replica": int64(len(p.ISR)), "under_replicated_partition": 0,
			} {
				series[fmt.Sprintf("kafka_topic_partition_%s %d %s", name, index, topic)] = value
			}
		}
	}
	return series
}

// addGroups adds what Kafka's consumer-groups tool has printed.
func (s kafkaSeries) addGroups(tables map[string]map[topicPartition]groupRow) {
	for group, rows := range tables {
		for p, row := range rows {
			if row.committed == nil {
				continue
			}
			for name, value := range map[string]int64{"current_offset": *row.committed, "lag": *row.lag} {
				s[fmt.Sprintf("kafka_consumergroup_%s %s %d %s", name, group, p.partition, p.topic)] = value
				s[fmt.Sprintf("kafka_consumergroup_%s_sum %s %s", name, group, p.topic)] += value
			}
		}
	}
}

// startExporter returns the URL of an exporter that runs until the test ends.
func startExporter(t *testing.T, binary string, args ...string) string {
	exporter := exec.Command(binary, append(args, "-listen=127.0.0.1:0")...)
	exporter.Env = append(os.Environ(), "KAFKA_SASL_PASSWORD="+saslPassword)
	stderr, err := exporter.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, exporter.Start())
	log := bufio.NewReader(stderr)
	t.Cleanup(func() {
		assert.NoError(t, exporter.Process.Signal(syscall.SIGTERM))
		rest, _ := io.ReadAll(log)
		assert.NoError(t, exporter.Wait(), "%s", rest)
		assert.NotContains(t, string(rest), saslPassword)
	})

	serving := regexp.MustCompile(`msg=serving metrics=(\S+)/metrics`)
	var printed string
	for !serving.MatchString(printed) {
		line, err := log.ReadString('\n')
		require.NoError(t, err, printed)
		printed += line
	}
	return serving.FindStringSubmatch(printed)[1]
}

func download(t require.TestingT, url string) string {
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(body)
}

func scrapeKafkaSeries(t require.TestingT, url string) kafkaSeries {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(download(t, url+"/metrics")))
	require.NoError(t, err)
	series := kafkaSeries{}
	for name, family := range families {
		if !strings.HasPrefix(name, "kafka_") {
			continue
		}
		for _, m := range family.GetMetric() {
			key := name
			for _, label := range m.GetLabel() {
				key += " " + label.GetValue()
			}
			series[key] = int64(m.GetGauge().GetValue())
		}
	}
	return series
}
