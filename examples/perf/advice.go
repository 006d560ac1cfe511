package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
)

// advise prints the findings and the advice. The clients must still be open, and the topic
// must still exist. The cluster view starts only now, so that its requests add nothing to the load.
func advise(ctx context.Context, cfg config, monitor *kmon.Monitor, topic string, say printer) {
	say("")
	view, err := cluster.New(cfg.clientOpts)
	if err == nil {
		defer view.Close()
		monitor.Attach(view)
		err = readSettings(ctx, cfg, view, topic)
	}
	if err != nil {
		say("The advice may miss the topic's settings: " + err.Error())
	}
	for _, finding := range monitor.Report().Findings {
		say("Finding: " + finding.String())
	}

	var goals []health.Goal
	if cfg.goal != "" {
		goals = append(goals, cfg.goal)
	}
	all := monitor.Advise(goals...)
	heading := "Advice for " + cmp.Or(string(cfg.goal), "any goal") + ":"
	if len(all) == 0 {
		heading += " none."
	}
	say(heading)
	for _, a := range all {
		say(fmt.Sprintf("  %s %v, %s: %s", a.Code, a.Goals, strings.TrimSpace(a.Client+" "+a.Topic), a.Evidence))
		say("    " + a.Change)
		if a.Option == "" {
			say("    Topic setting: " + a.KafkaName)
		} else {
			say("    Option: " + a.Option + "; in Java: " + a.KafkaName)
		}
	}
}

func readSettings(ctx context.Context, cfg config, view *cluster.View, topic string) error {
	ctx, cancel := context.WithTimeout(ctx, cfg.timeout)
	defer cancel()
	err := view.Sample(ctx)
	seen := view.Snapshot()
	switch {
	case slices.ContainsFunc(seen.Topics, func(t cluster.Topic) bool { return t.Name == topic && t.MinISR != nil }):
		return nil // the settings were read, whatever else failed
	case err != nil:
		return err
	}
	check := seen.Checks.TopicConfigs
	return fmt.Errorf("they were not read (%s)", cmp.Or(check.Cause, string(check.Availability)))
}
