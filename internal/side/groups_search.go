package side

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The causes that decide how a search goes on.
var (
	notFound    = kerr.GroupIDNotFound.Message
	notOffered  = kerr.UnsupportedVersion.Message
	topicDenied = kerr.TopicAuthorizationFailed.Message
)

// A search looks for a group among the kinds. Each kind has a request of its own, which
// calls a group of any other kind not found. So a group is gone only if all of them say so.
type search struct {
	group *Group
	// untried has the kinds still to ask about, the next one first. It is empty once the
	// search has ended.
	untried []string
	// doubt is why a kind could not be ruled out, if there is such a kind.
	doubt string
	// exhausted is set if every kind was tried, and none had the group.
	exhausted bool
}

type searches []*search

func startSearches(groups []*Group) searches {
	var all searches
	for _, g := range selectGroups(groups, (*Group).Consumes) {
		all = append(all, &search{group: g, untried: kindsToTry(g)})
	}
	return all
}

// kindsToTry begins with the listed kind, so that the others cost a request only if the
// group has changed its kind or is gone.
func kindsToTry(g *Group) []string {
	switch {
	case g.Unlisted:
		// What is left to learn is whether it is denied or gone, which any kind tells. A
		// group that was created a moment ago is in the next list.
		return []string{Consumer, Classic}
	case g.Kind == "":
		// The broker may convert a classic group between the first two requests.
		return slices.Concat(kinds, []string{Consumer})
	}
	i := slices.Index(kinds, g.Kind)
	return slices.Concat([]string{g.Kind}, kinds[:i], kinds[i+1:])
}

// describe runs the searches to their end. Those that try a kind at the same time share
// one request.
func (all searches) describe(ctx context.Context, coordinator kmsg.Requestor) {
	for slices.ContainsFunc(all, (*search).goesOn) {
		for _, kind := range kinds {
			all.try(ctx, coordinator, kind)
		}
	}
}

func (all searches) try(ctx context.Context, coordinator kmsg.Requestor, kind string) {
	var trying searches
	var names []string
	for _, s := range all {
		if s.goesOn() && s.untried[0] == kind {
			trying = append(trying, s)
			names = append(names, s.group.Name)
		}
	}
	if len(trying) == 0 {
		return
	}
	answers, err := describeAs(ctx, coordinator, kind, names)
	for _, s := range trying {
		answer, answered := answers[s.group.Name]
		if !answered {
			answer = description{cause: causeOfRequest(err)}
		}
		s.take(kind, answer)
	}
}

func (s *search) goesOn() bool { return len(s.untried) > 0 }

// take ends the search with what a kind's request gave, or moves on to the next kind.
func (s *search) take(kind string, answer description) {
	g := s.group
	// Only the members depend on these kinds' requests, which a broker or a proxy may lack.
	listedAsNewKind := g.Kind == kind && (kind == Streams || kind == Share)
	switch {
	case answer.cause == "":
		g.Kind = cmp.Or(answer.otherKind, kind)
		g.State = answer.state
		g.Balancer = answer.balancer
		g.MembersCause = answer.membersCause
		if g.MembersCause == "" {
			g.Members = answer.members
		}
	case answer.cause == notFound:
		s.moveOn("")
		return
	case answer.cause == topicDenied, listedAsNewKind:
		// The broker checks the topics only of a group that it has found to be of this kind.
		g.Kind = kind
		g.MembersCause = answer.cause
	case answer.cause == notOffered:
		s.moveOn(notOffered)
		return
	case g.Kind == kind, kind == Classic, refusesGroup(answer.cause):
		// Every broker offers DescribeGroups, so one that fails it is not worth more requests.
		g.Cause = answer.cause
	default:
		s.moveOn(answer.cause)
		return
	}
	s.untried = nil
}

// refusesGroup reports whether every other request about the group would fail in this way too.
func refusesGroup(cause string) bool {
	switch cause {
	case kerr.NotCoordinator.Message, kerr.CoordinatorLoadInProgress.Message, kerr.CoordinatorNotAvailable.Message,
		kerr.GroupAuthorizationFailed.Message, kerr.InvalidGroupID.Message:
		return true
	default:
		return false
	}
}

// moveOn leaves a kind behind, with the reason why it could not be ruled out, if any.
func (s *search) moveOn(doubt string) {
	if s.doubt == "" || s.doubt == notOffered {
		s.doubt = cmp.Or(doubt, s.doubt)
	}
	s.untried = s.untried[1:]
	if s.goesOn() {
		return
	}
	s.exhausted = true
	g := s.group
	// A request that is not offered usually means that the broker has no such groups. If it
	// has just listed this one, the client's MaxVersions may be what holds the request back.
	unlisted := g.State == ""
	if s.doubt == "" || (s.doubt == notOffered && unlisted) {
		g.Cause = notFound
		return
	}
	g.Kind = ""
	g.MembersCause = s.doubt
}

// conclude settles the group's causes once its commits have been asked for.
func (s *search) conclude() {
	g := s.group
	// OffsetFetch gives a group that does not exist no commits, so only a commit proves one.
	unproven := s.exhausted && g.MembersCause != "" && len(g.Commits) == 0
	switch {
	case unproven && s.doubt != notOffered:
		g.Cause = s.doubt
	case unproven:
		g.Cause = cmp.Or(g.Cause, notFound)
	}
	if g.Cause != "" {
		g.MembersCause = ""
	}
}
