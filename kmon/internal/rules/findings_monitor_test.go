package rules

import (
	"testing"
	"time"

	"example.com/kmon/hooks"
	"example.com/kmon/kmon/health"
	"example.com/kmon/lag"
)

func TestMonitorDegraded(t *testing.T) {
	unreadable := hooks.Gap{Cause: "unreadable_options", Option: "kgo.SASL", Since: ago(time.Hour)}
	sideClient := &lag.Consumer{SideClientFailure: "dial_failed", SideClientFailingSince: ago(grace)}
	runClientCases(t, health.MonitorDegraded, map[string]clientCase{
		"a brief gap": {gaps: []hooks.Gap{{Cause: "too_large", Since: ago(grace - time.Second)}}},
		"the oldest gap is named": {
			gaps:    []hooks.Gap{{Cause: "too_large", Since: ago(grace)}, {Cause: "newer_version", Request: "Fetch", Since: ago(stuck)}},
			lag:     sideClient,
			want:    "info newer_version",
			message: "kmon cannot follow Fetch requests and their responses. The cause is newer_version.",
		},
		"a limit":              {gaps: []hooks.Gap{{Cause: "too_many_topics", Since: ago(grace)}}, want: "info too_many_topics"},
		"an unreadable option": {gaps: []hooks.Gap{unreadable}, want: "info unreadable_options"},
		"an unreadable option hides nothing else": {
			gaps: []hooks.Gap{unreadable},
			lag:  sideClient,
			want: "info dial_failed",
			message: "kmon cannot learn the lag of partitions that are not being fetched. The cause is dial_failed. " +
				"kmon cannot read kgo.SASL from this version of franz-go, and leaves out what depends on it.",
		},
	})
}
