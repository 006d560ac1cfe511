package kmon

import (
	"example.com/kmon/internal/bridge/usage"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
	"example.com/kmon/kmon/internal/advice"
)

// Advise returns the settings of the open clients that are worth changing for any of
// the goals, or for any goal at all if none is given. The advice is based on the clients'
// options, on what they have done so far and, if a cluster view is attached, on their
// topics' settings. Defaults that work well get no advice. Advise does no I/O.
func (m *Monitor) Advise(goals ...health.Goal) []health.Advice {
	var all []health.Advice
	topics := m.topicSettings()
	for _, c := range usage.Read(m.tracker) {
		all = append(all, advice.For(&c, topics, goals)...)
	}
	return all
}

// topicSettings returns each topic's settings in every view that has the topic.
func (m *Monitor) topicSettings() map[string][]advice.TopicSettings {
	settings := map[string][]advice.TopicSettings{}
	for _, view := range attachedOfType[*cluster.View](m) {
		for _, t := range view.Snapshot().Topics {
			if t.Partitions == 0 {
				continue
			}
			own := advice.TopicSettings{ReplicationFactor: &t.ReplicationFactor, MinISR: t.MinISR, UncleanElection: t.UncleanElection}
			settings[t.Name] = append(settings[t.Name], own)
		}
	}
	return settings
}
