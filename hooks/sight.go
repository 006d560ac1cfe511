package hooks

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/wire"
)

// sight records what cannot be seen on the wire.
type sight struct {
	lost   *Gap             // everything, for good
	missed map[kmsg.Key]Gap // until a later message of that kind is followed
}

func (s *sight) lose(cause string, now time.Time) {
	if s.lost == nil {
		s.lost = &Gap{Cause: cause, Since: now}
	}
}

func (s *sight) miss(key kmsg.Key, why wire.Reason, now time.Time) {
	if key == wire.UnknownKey {
		// That connection may have carried anything, and may go on doing so.
		s.lose(string(why), now)
		return
	}
	if _, known := s.missed[key]; !known {
		if s.missed == nil {
			s.missed = map[kmsg.Key]Gap{}
		}
		s.missed[key] = Gap{Request: key.Name(), Cause: string(why), Since: now}
	}
}

func (s *sight) regain(key kmsg.Key) {
	if len(s.missed) > 0 {
		delete(s.missed, key)
	}
}

func (s *sight) sees(keys ...kmsg.Key) bool {
	return s.lost == nil && !slices.ContainsFunc(keys, func(key kmsg.Key) bool {
		_, missed := s.missed[key]
		return missed
	})
}

func (s *sight) seesProduce() bool { return s.sees(kmsg.Metadata, kmsg.Produce) }

func (s *sight) seesFetch() bool { return s.sees(kmsg.Metadata, kmsg.Fetch, kmsg.ShareFetch) }

func (s *sight) seesCommits() bool { return s.sees(kmsg.OffsetCommit, kmsg.TxnOffsetCommit) }

func (s *sight) seesGroup() bool {
	return s.sees(kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup,
		kmsg.ConsumerGroupHeartbeat, kmsg.ShareGroupHeartbeat)
}

func (s *sight) gaps() (gaps []Gap) {
	if s.lost != nil {
		return []Gap{*s.lost}
	}
	for _, key := range slices.Sorted(maps.Keys(s.missed)) {
		gaps = append(gaps, s.missed[key])
	}
	return gaps
}
