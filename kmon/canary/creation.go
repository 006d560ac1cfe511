package canary

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/text"
)

// maxReasons is how many of the cluster's own messages a failed creation keeps.
const maxReasons = 3

// A creationFailure says why the topic was not created.
type creationFailure struct {
	err error
	// reasons are the cluster's own messages, each once, in the order in which they came.
	reasons []string
}

// explanation is to be appended to what names the failure. It is empty if there is no
// failure, or if the cluster gave no reason.
func (f *creationFailure) explanation() string {
	if f == nil || len(f.reasons) == 0 {
		return ""
	}
	return ` (the cluster said "` + strings.Join(f.reasons, `", "`) + `")`
}

// refusesSettings reports whether a request with other settings might succeed.
func refusesSettings(err error) bool {
	refusals := []error{
		kerr.InvalidConfig, kerr.PolicyViolation, kerr.InvalidRequest,
		kerr.InvalidReplicationFactor, kerr.InvalidReplicaAssignment, kerr.InvalidPartitions,
	}
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

// A topicCreator creates a topic with as many of the canary's settings as the cluster takes.
// It finds those by trying, since a managed service's refusal need not say what it is about.
type topicCreator struct {
	// failure is that of the last search, or nil if there was none.
	failure *creationFailure
	// searchAt is when the next search may begin. Until then only the first choice is sent, so
	// that a cluster which refuses everything is not flooded.
	searchAt time.Time
}

// create returns nil once the topic exists. It leaves placement to Kafka, which assigns
// leaders round-robin.
func (c *topicCreator) create(ctx context.Context, controller kmsg.Requestor, topic string, brokers int) *creationFailure {
	s := &settingsSearch{controller: controller, topic: topic}
	choices := settingChoices(brokers)
	if time.Now().Before(c.searchAt) {
		s.try(ctx, choices[0])
		if refusesSettings(s.err) {
			return c.failure
		}
		return s.failure()
	}

	for _, choice := range choices {
		if !s.worthTrying(choice) {
			continue
		}
		s.try(ctx, choice)
		if !refusesSettings(s.err) {
			break
		}
	}
	c.failure = s.failure()
	c.searchAt = time.Now().Add(time.Duration(s.sent-1) * longestLookupPeriod)
	return c.failure
}

// A settingsSearch remembers how the cluster answered each choice of settings.
type settingsSearch struct {
	controller kmsg.Requestor
	topic      string

	sent int
	// creationFailure has the error of the latest request, which is nil if the topic exists.
	creationFailure
	partitions countRefusals
	replicas   countRefusals
}

// countRefusals are what the cluster has said about the number of partitions or of replicas.
type countRefusals struct {
	// invalid are the values that it refused with the error code for that number.
	invalid []int
	// mentioned is true once a refusal's code or message was about that number.
	mentioned bool
}

func (r *countRefusals) allow(c countChoice) bool {
	return !slices.Contains(r.invalid, c.value) && (r.mentioned || !c.guess)
}

func (s *settingsSearch) worthTrying(choice topicSettings) bool {
	return s.partitions.allow(choice.partitions) && s.replicas.allow(choice.replicas)
}

func (s *settingsSearch) try(ctx context.Context, choice topicSettings) {
	s.sent++
	reason, err := requestCreation(ctx, s.controller, choice.request(s.topic))
	s.err = err
	isNew := reason != "" && !slices.Contains(s.reasons, reason)
	if isNew {
		s.reasons = append(s.reasons, reason)
	}
	if errors.Is(err, kerr.InvalidPartitions) {
		s.partitions.invalid = append(s.partitions.invalid, choice.partitions.value)
	}
	if errors.Is(err, kerr.InvalidReplicationFactor) {
		s.replicas.invalid = append(s.replicas.invalid, choice.replicas.value)
	}
	said := strings.ToLower(causeOf(err) + " " + reason)
	if strings.Contains(said, "partition") {
		s.partitions.mentioned = true
	}
	if strings.Contains(said, "replica") {
		s.replicas.mentioned = true
	}
}

// failure keeps the earliest reasons and the latest, which is the likeliest to be about
// something that no setting can mend.
func (s *settingsSearch) failure() *creationFailure {
	if s.err == nil {
		return nil
	}
	reasons := s.reasons
	if last := len(reasons) - 1; last >= maxReasons {
		reasons = slices.Concat(reasons[:maxReasons-1], reasons[last:])
	}
	return &creationFailure{err: s.err, reasons: reasons}
}

// requestCreation returns the cluster's own message with its error. A topic that exists
// already is no error.
func requestCreation(ctx context.Context, controller kmsg.Requestor, req *kmsg.CreateTopicsRequest) (reason string, err error) {
	resp, err := req.RequestWith(ctx, controller)
	if err != nil {
		return "", err
	}
	if len(resp.Topics) == 0 {
		return "The response to CreateTopics has no topic.", kerr.UnknownServerError
	}
	answer := resp.Topics[0]
	if answer.ErrorCode == 0 || answer.ErrorCode == kerr.TopicAlreadyExists.Code {
		return "", nil
	}
	if answer.ErrorMessage != nil {
		reason = text.Clean(*answer.ErrorMessage)
	}
	return reason, kerr.ErrorForCode(answer.ErrorCode)
}
