package canary

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/task"
	"example.com/kmon/internal/text"
)

const (
	// maxReasons is how many of the cluster's own messages a failed creation keeps.
	maxReasons = 3
	// maxRefusals ends a search, however many numbers the cluster quotes.
	maxRefusals       = 200
	pauseAfterRefusal = 25 * time.Millisecond
	// refusalTTL is how much longer a search is remembered for each refusal.
	refusalTTL = 2 * longestLookupPeriod
)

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

// refusesSettings reports whether the error's code says that other settings might succeed.
func refusesSettings(err error) bool {
	refusals := []error{
		kerr.InvalidConfig, kerr.PolicyViolation, kerr.InvalidRequest,
		kerr.InvalidReplicationFactor, kerr.InvalidReplicaAssignment, kerr.InvalidPartitions,
	}
	return slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) })
}

// isRefusal is also true of any other lasting error whose reason names a setting, since a
// service need not use Kafka's codes. The rest, such as a missing ACL, must cost no setting.
func isRefusal(err error, reason string) bool {
	if refusesSettings(err) {
		return true
	}
	return err != nil && !kerr.IsRetriable(err) && settingName.MatchString(reason)
}

// A topicCreator creates a topic with as many of the canary's settings as the cluster takes.
// It finds those by trying, since a managed service's refusal need not say what it is about.
type topicCreator struct {
	search settingsSearch
	// restartAt is when the search is forgotten, because the cluster's rules may have changed.
	// Each refusal puts it off, so that a cluster which refuses everything is not flooded.
	restartAt time.Time
}

// create returns nil once the topic exists. It leaves placement to Kafka, which assigns
// leaders round-robin.
func (c *topicCreator) create(ctx context.Context, controller kmsg.Requestor, topic string, brokers int) *creationFailure {
	if !time.Now().Before(c.restartAt) {
		c.search = settingsSearch{refused: map[topicSettings]bool{}}
		c.restartAt = time.Now().Add(refusalTTL)
	}
	s := &c.search
	choice, found := s.next(brokers)
	if !found {
		return s.retryFirstChoice(ctx, controller, topic, brokers)
	}
	for found {
		reason, err := requestCreation(ctx, controller, choice.request(topic))
		s.note(err, reason)
		if !isRefusal(err, reason) {
			break // if the error passes, the next lookup goes on from this choice
		}
		s.refused[choice] = true
		c.restartAt = c.restartAt.Add(refusalTTL)
		task.Sleep(ctx, pauseAfterRefusal)
		choice, found = s.next(brokers)
	}
	return s.failure()
}

// A settingsSearch remembers how the cluster answered each choice of settings.
type settingsSearch struct {
	// creationFailure has the error of the latest request, which is nil if the topic exists.
	creationFailure
	refused map[topicSettings]bool
}

// next returns the best choice that has not been refused, unless the search is over.
func (s *settingsSearch) next(brokers int) (choice topicSettings, found bool) {
	if len(s.refused) >= maxRefusals {
		return topicSettings{}, false
	}
	for _, choice := range settingChoices(brokers, quotedCounts(s.reasons)) {
		if !s.refused[choice] {
			return choice, true
		}
	}
	return topicSettings{}, false
}

func (s *settingsSearch) note(err error, reason string) {
	s.err = err
	isNew := reason != "" && !slices.Contains(s.reasons, reason)
	if isNew {
		s.reasons = append(s.reasons, reason)
	}
}

// retryFirstChoice is all that a lookup sends once the search is over.
func (s *settingsSearch) retryFirstChoice(ctx context.Context, controller kmsg.Requestor, topic string, brokers int) *creationFailure {
	reason, err := requestCreation(ctx, controller, firstChoice(brokers).request(topic))
	if isRefusal(err, reason) {
		return s.failure()
	}
	var alone settingsSearch
	alone.note(err, reason)
	return alone.failure()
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
