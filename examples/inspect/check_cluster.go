package main

import (
	"fmt"

	"example.com/kmon/kmon/canary"
	"example.com/kmon/kmon/cluster"
	"example.com/kmon/kmon/health"
)

func clusterReasons(checks cluster.Checks, findings []health.Finding) []reason {
	reasons := findingReasons(findings)
	// Only these checks can hide a finding. What a cluster does not support, it cannot fail.
	doubt := func(name, hidden string, check cluster.Check) {
		if hasFailed(check) && check.Availability != cluster.Unsupported {
			message := fmt.Sprintf("The check is %s, so %s may go unseen.", withCause(check.Availability, check.Cause), hidden)
			reasons = append(reasons, reason{Result: undecided, Code: name, Message: message})
		}
	}
	doubt("metadata", "offline partitions", checks.Metadata)
	doubt("quorum", "a missing controller", checks.Quorum)
	doubt("topic_configs", "partitions under min.insync.replicas", checks.TopicConfigs)
	doubt("log_dirs", "a full disk", checks.LogDirs)
	return reasons
}

func (s *sampler) canaryReasons(snap *canary.Snapshot) []reason {
	const code = string(health.CanaryFailing)
	switch {
	case snap == nil, snap.NotRunning == "starting":
		return nil // a canary that has not started makes the sample incomplete
	case snap.NotRunning != "":
		return []reason{{Result: trouble, Code: code, Message: "The canary is " + withCause("not running", snap.NotRunning) + "."}}
	}
	reasons := findingReasons(s.canary.Findings())
	if len(reasons) > 0 {
		return reasons
	}
	for _, b := range snap.Brokers {
		if b.Failure != "" {
			message := fmt.Sprintf("The last probe of broker %d failed (%s), but not the one before.", b.ID, b.Failure)
			reasons = append(reasons, reason{Result: undecided, Code: code, Message: message, mayPass: true})
		}
	}
	return reasons
}

// findingReasons leaves out what is only info, such as a skew.
func findingReasons(findings []health.Finding) []reason {
	var reasons []reason
	for _, f := range findings {
		if f.Severity > health.Info {
			reasons = append(reasons, reason{Result: trouble, Code: string(f.Code), Message: f.Message})
		}
	}
	return reasons
}
