package monitoring_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

const (
	own        = "KmonFinding"
	widespread = "KmonFindingWidespread"
	warning    = "warning"
	critical   = "critical"
)

// inPod returns a finding of the one pod of a service.
func inPod(job, code, cause, severity string, from, until float64) finding {
	return finding{job: job, pod: job + "-0", code: code, cause: cause, severity: severity, from: from, until: until}
}

func (f finding) of(cause string) finding {
	f.symptomOf = cause
	return f
}

func (f finding) in(group string) finding {
	f.group = group
	return f
}

func (f finding) on(pod string) finding {
	f.pod = pod
	return f
}

func watched(group, code string, from, until float64) finding {
	f := inPod("watch", code, "not_committing", critical, from, until).in(group)
	f.cluster = "east"
	return f
}

func unreachable(job string, from, until float64) finding {
	return inPod(job, "broker_unreachable", "dial_failed", critical, from, until)
}

type incident struct {
	findings []finding
	alerts   []alert
}

func runIncidents(t *testing.T, incidents map[string]incident) {
	for name, i := range incidents {
		t.Run(name, func(t *testing.T) {
			c := promtoolCase{length: 12 * time.Minute}
			for _, f := range i.findings {
				c.export(f)
			}
			c.expectAlerts(i.alerts)
			c.run(t)
		})
	}
}

func TestEachTeamGetsItsOwnAlert(t *testing.T) {
	runIncidents(t, map[string]incident{
		"four stalled groups under one Watcher": {
			[]finding{
				watched("a", "group_stalled", 1, 9), watched("b", "group_stalled", 1, 9),
				watched("c", "group_stalled", 1, 9), watched("d", "group_stalled", 4, 6),
			},
			[]alert{
				{own, "watch", "a", "group_stalled", critical, 2, 9}, {own, "watch", "b", "group_stalled", critical, 2, 9},
				{own, "watch", "c", "group_stalled", critical, 2, 9}, {own, "watch", "d", "group_stalled", critical, 5, 6},
			},
		},
		"three services that hang": {
			[]finding{
				inPod("a", "poll_stalled", "not_polling", warning, 1, 9), inPod("b", "poll_stalled", "not_polling", warning, 1, 9),
				inPod("c", "poll_stalled", "not_polling", warning, 1, 9),
			},
			[]alert{{own, "a", "", "poll_stalled", warning, 2, 9}, {own, "b", "", "poll_stalled", warning, 2, 9}, {own, "c", "", "poll_stalled", warning, 2, 9}},
		},
		"three services whose own settings keep them from fetching": {
			[]finding{
				inPod("a", "fetch_failing", "TOPIC_AUTHORIZATION_FAILED", critical, 1, 9), inPod("b", "fetch_failing", "UNKNOWN_TOPIC_OR_PARTITION", critical, 1, 9),
				inPod("c", "fetch_failing", "response_too_large", critical, 1, 9),
			},
			[]alert{
				{own, "a", "", "fetch_failing", critical, 2, 9}, {own, "b", "", "fetch_failing", critical, 2, 9}, {own, "c", "", "fetch_failing", critical, 2, 9},
			},
		},
		"a wrong password during an outage": {
			[]finding{
				unreachable("a", 1, 9), unreachable("b", 1, 9), unreachable("c", 1, 9),
				inPod("d", "broker_unreachable", "SASL_AUTHENTICATION_FAILED", critical, 3, 11),
			},
			[]alert{{widespread, "", "", "broker_unreachable", critical, 2, 9}, {own, "d", "", "broker_unreachable", critical, 4, 11}},
		},
		"a group whose warning is no worse for another's trouble": {
			[]finding{
				inPod("a", "lag_growing", "too_slow", warning, 1, 9).in("billing"),
				inPod("a", "time_lag_exceeded", "too_slow", critical, 1, 9).in("billing").of("lag_growing"),
				inPod("a", "lag_growing", "too_slow", warning, 1, 9).in("mail"),
			},
			[]alert{{own, "a", "billing", "lag_growing", critical, 2, 9}, {own, "a", "mail", "lag_growing", warning, 2, 9}},
		},
		"only a minute after it has itself lost a broker": {
			[]finding{unreachable("a", 1, 1.5), unreachable("b", 2, 9)},
			[]alert{{own, "b", "", "broker_unreachable", critical, 3, 9}},
		},
		"nobody for two brief faults": {
			[]finding{unreachable("a", 1, 1.25), unreachable("a", 2, 2.25).on("a-1"), unreachable("a", 3.75, 4).on("a-2")},
			nil,
		},
		"nobody for what is brief or info": {
			[]finding{
				inPod("a", "poll_stalled", "not_polling", warning, 1, 1.75), inPod("a", "time_lag_exceeded", "not_polling", critical, 1, 1.75).of("poll_stalled"),
				inPod("a", "partitions_not_multiple", "remainder", "info", 0, 12),
				unreachable("a", 5, 5.5), unreachable("b", 5, 5.5), unreachable("c", 5, 5.75),
			},
			nil,
		},
	})
}

func TestASymptomDoesNotAlertWhileItsCauseDoes(t *testing.T) {
	runIncidents(t, map[string]incident{
		"one sick pod, whose cause is as severe as its worst symptom": {
			[]finding{
				inPod("a", "record_stuck", "running", warning, 1, 9).in("g"),
				inPod("a", "poll_stalled", "not_polling", warning, 1, 9).in("g").of("record_stuck"),
				inPod("a", "rebalance_blocked", "long_poll", warning, 2, 9).in("g").of("record_stuck"),
				inPod("a", "heartbeat_failing", "UNKNOWN_MEMBER_ID", critical, 4, 9).in("g").of("rebalance_blocked"),
				inPod("a", "lag_growing", "too_slow", warning, 6, 9).in("g").of("record_stuck"),
				inPod("a", "rebalance_slow", "waiting_for_members", warning, 3, 9).in("g").on("a-1"),
			},
			[]alert{{own, "a", "g", "record_stuck", warning, 2, 4}, {own, "a", "g", "record_stuck", critical, 4, 9}},
		},
		"a cause that shows a moment after its symptom": {
			[]finding{
				inPod("a", "produce_stalled", "no_response", critical, 1, 1.5),
				inPod("a", "produce_stalled", "no_response", critical, 1.5, 9).of("broker_unreachable"),
				inPod("a", "broker_unreachable", "no_response", warning, 1.5, 9),
			},
			[]alert{{own, "a", "", "broker_unreachable", critical, 2, 9}},
		},
		"a cause that shows minutes later takes over with no gap": {
			[]finding{
				inPod("a", "time_lag_exceeded", "not_committing", critical, 1, 5),
				inPod("a", "time_lag_exceeded", "not_committing", critical, 5, 9).of("poll_stalled"),
				inPod("a", "poll_stalled", "not_polling", warning, 5, 9),
			},
			[]alert{{own, "a", "", "time_lag_exceeded", critical, 2, 5}, {own, "a", "", "poll_stalled", critical, 5, 9}},
		},
		"a symptom that clears a moment after its cause": {
			[]finding{
				unreachable("a", 1, 5),
				inPod("a", "heartbeat_failing", "dial_failed", critical, 1, 5).in("g").of("broker_unreachable"),
				inPod("a", "heartbeat_failing", "UNKNOWN_MEMBER_ID", critical, 5, 5.5).in("g"),
			},
			[]alert{{own, "a", "", "broker_unreachable", critical, 2, 5.5}},
		},
		"a symptom that outlasts its cause takes over with no gap": {
			[]finding{
				unreachable("a", 1, 5),
				inPod("a", "time_lag_exceeded", "fetch_failing", critical, 1, 5).of("broker_unreachable"),
				inPod("a", "time_lag_exceeded", "too_slow", critical, 5, 9),
			},
			[]alert{{own, "a", "", "broker_unreachable", critical, 2, 6}, {own, "a", "", "time_lag_exceeded", critical, 6, 9}},
		},
		"a symptom whose cause does not alert": {
			[]finding{
				inPod("a", "partition_stalled", "paused", "info", 1, 9),
				inPod("a", "lag_growing", "too_slow", warning, 1, 9).of("partition_stalled"),
				inPod("b", "partition_stalled", "repeating", warning, 1, 9),
			},
			[]alert{{own, "a", "", "lag_growing", warning, 2, 9}, {own, "b", "", "partition_stalled", warning, 2, 9}},
		},
		"the same code as a cause in another pod": {
			[]finding{
				inPod("a", "throttled", "quota", warning, 1, 9), inPod("a", "lag_growing", "too_slow", warning, 1, 9).of("throttled"),
				inPod("a", "lag_growing", "too_slow", warning, 3, 9).on("a-1"),
			},
			[]alert{{own, "a", "", "throttled", warning, 2, 9}, {own, "a", "", "lag_growing", warning, 4, 9}},
		},
		"an open transaction that blocks two watched groups": {
			[]finding{
				watched("a", "time_lag_exceeded", 1, 5), watched("a", "time_lag_exceeded", 5, 9).of("blocked_by_transaction"),
				watched("b", "time_lag_exceeded", 5, 9).of("blocked_by_transaction"),
				{job: "watch", cluster: "east", code: "blocked_by_transaction", cause: "blocked_by_transaction", severity: warning, from: 5, until: 9},
			},
			[]alert{{own, "watch", "a", "time_lag_exceeded", critical, 2, 5}, {own, "watch", "", "blocked_by_transaction", critical, 5, 9}},
		},
		"watched groups do not explain each other": {
			[]finding{
				watched("a", "group_stalled", 1, 9), watched("a", "time_lag_exceeded", 1, 9).of("group_stalled"),
				watched("b", "time_lag_exceeded", 1, 9),
			},
			[]alert{{own, "watch", "a", "group_stalled", critical, 2, 9}, {own, "watch", "b", "time_lag_exceeded", critical, 2, 9}},
		},
	})
}

func TestNoAlertLapses(t *testing.T) {
	runIncidents(t, map[string]incident{
		"when a warning becomes critical and goes back": {
			[]finding{
				inPod("a", "rebalance_blocked", "application", warning, 1, 4), inPod("a", "rebalance_blocked", "application", critical, 4, 6),
				inPod("a", "rebalance_blocked", "long_poll", warning, 6, 9),
			},
			[]alert{
				{own, "a", "", "rebalance_blocked", warning, 2, 4}, {own, "a", "", "rebalance_blocked", critical, 4, 6},
				{own, "a", "", "rebalance_blocked", warning, 6, 9},
			},
		},
		"when a stalled group is stopped": {
			[]finding{watched("a", "group_stalled", 1, 5), watched("a", "group_stopped", 5, 9)},
			[]alert{{own, "watch", "a", "group_stalled", critical, 2, 5}, {own, "watch", "a", "group_stopped", critical, 5, 9}},
		},
		"when the member shows that the others wait for": {
			[]finding{
				inPod("a", "rebalance_slow", "waiting_for_members", warning, 1, 9).in("g"),
				inPod("a", "rebalance_blocked", "application", warning, 4, 9).in("g").on("a-1"),
			},
			[]alert{{own, "a", "g", "rebalance_slow", warning, 2, 4}, {own, "a", "g", "rebalance_blocked", warning, 4, 9}},
		},
		"when an outage moves on to other services": {
			[]finding{unreachable("a", 1, 4), unreachable("b", 1, 4), unreachable("c", 1, 4), unreachable("d", 4, 9)},
			[]alert{{widespread, "", "", "broker_unreachable", critical, 2, 6}, {own, "d", "", "broker_unreachable", critical, 6, 9}},
		},
		"when it moves from pod to pod": {
			[]finding{inPod("a", "poll_stalled", "not_polling", warning, 1, 4), inPod("a", "poll_stalled", "not_polling", warning, 4, 9).on("a-1")},
			[]alert{{own, "a", "", "poll_stalled", warning, 2, 9}},
		},
		"when an outage grows and shrinks": {
			[]finding{unreachable("a", 1, 11), unreachable("b", 4, 6), unreachable("c", 4, 6)},
			[]alert{
				{own, "a", "", "broker_unreachable", critical, 2, 4}, {widespread, "", "", "broker_unreachable", critical, 4, 8},
				{own, "a", "", "broker_unreachable", critical, 8, 11},
			},
		},
		"when services notice an outage and recover one after another": {
			[]finding{unreachable("a", 1, 6), unreachable("b", 1.25, 6.5), unreachable("c", 1.75, 7), unreachable("d", 3, 8)},
			[]alert{{widespread, "", "", "broker_unreachable", critical, 2, 8}},
		},
		"for longer than a scrape that fails": {
			[]finding{inPod("a", "poll_stalled", "not_polling", warning, 1, 4), inPod("a", "poll_stalled", "not_polling", warning, 4.25, 9).on("a-1")},
			[]alert{{own, "a", "", "poll_stalled", warning, 2, 4}, {own, "a", "", "poll_stalled", warning, 4.25, 9}},
		},
	})
}

func TestAServiceWithALastingFindingIsNeverWithoutAnAlert(t *testing.T) {
	// Each code may be a symptom of those before it.
	codes := []string{"broker_unreachable", "produce_stalled", "poll_stalled", "time_lag_exceeded"}
	const lasting = `group by (job) (count_over_time(job:kmon_finding:severity[2m]) >= 8 and job:kmon_finding:severity)`
	const alerting = `ALERTS{alertname="KmonFinding"} or job:kmon_finding_widespread:severity and on (kmon_finding_code) ALERTS{alertname="KmonFindingWidespread"}`
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := promtoolCase{length: 20 * time.Minute}
		for pod := range 40 {
			code := random.IntN(len(codes))
			from := float64(random.IntN(64)) / 4
			f := inPod(fmt.Sprint("service-", pod%5), codes[code], "no_response", []string{warning, critical}[random.IntN(2)], from, from+float64(1+random.IntN(24))/4)
			if cause := random.IntN(len(codes)); cause < code {
				f.symptomOf = codes[cause]
			}
			c.export(f.on(fmt.Sprint("pod-", pod)))
		}
		c.expect(c.length, `group(count_over_time((`+lasting+`)[20m:15s]))`, "{}")
		for at := time.Duration(0); at <= c.length; at += step {
			c.expect(at, lasting+` unless on (job) (`+alerting+`)`)
		}
		c.run(t)
	}
}

func TestAnOutageInAFleetIsOneAlert(t *testing.T) {
	// promtool lets a query load only 10,000 samples, and counts each twice.
	const pods = 2000
	for services, want := range map[int]alert{
		1:   {own, "service-0", "", "broker_unreachable", critical, 1, 2.5},
		200: {widespread, "", "", "broker_unreachable", critical, 1, 2.5},
	} {
		t.Run(want.name, func(t *testing.T) {
			c := promtoolCase{length: 3 * time.Minute}
			for pod := range pods {
				job := fmt.Sprint("service-", pod%services)
				late := float64(pod/3%3) / 4
				c.export(unreachable(job, late, 2+late).on(fmt.Sprint(pod)))
				c.export(inPod(job, "heartbeat_failing", "dial_failed", critical, late, 2+late).in(job).of("broker_unreachable").on(fmt.Sprint(pod)))
			}
			c.expectAlerts([]alert{want})
			c.run(t)
		})
	}
}
