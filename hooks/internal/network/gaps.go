package network

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/wire"
)

// Gaps records what cannot be seen on the wire. The zero value sees everything.
type Gaps struct {
	total  *Gap             // once it is set, nothing is seen for the client's life
	missed map[kmsg.Key]Gap // each stays until a later message of its kind is followed
}

// A Gap is one kind of request, or all of them, that cannot be followed.
type Gap struct {
	Request string // empty for all
	Cause   string
	Since   time.Time
}

// LoseAll notes that nothing on the wire can be trusted from now on. The first cause stays.
func (g *Gaps) LoseAll(cause string, now time.Time) {
	if g.total == nil {
		g.total = &Gap{Cause: cause, Since: now}
	}
}

// Missed takes a message that could not be followed.
func (g *Gaps) Missed(key kmsg.Key, why wire.Reason, now time.Time) {
	if key == wire.UnknownKey {
		// That connection may have carried anything, and may go on doing so.
		g.LoseAll(string(why), now)
		return
	}
	if _, known := g.missed[key]; known {
		return
	}
	if g.missed == nil {
		g.missed = map[kmsg.Key]Gap{}
	}
	g.missed[key] = Gap{Request: key.Name(), Cause: string(why), Since: now}
}

func (g *Gaps) followed(key kmsg.Key) {
	if len(g.missed) > 0 {
		delete(g.missed, key)
	}
}

// LostAll reports whether nothing is seen on the wire.
func (g *Gaps) LostAll() bool { return g.total != nil }

// SeesProduce reports whether batches and their acknowledgements can be followed.
func (g *Gaps) SeesProduce() bool { return g.sees(kmsg.Metadata, kmsg.Produce) }

// SeesFetch reports whether fetches can be followed.
func (g *Gaps) SeesFetch() bool { return g.sees(kmsg.Metadata, kmsg.Fetch, kmsg.ShareFetch) }

// SeesCommits reports whether offset commits can be followed. One in a transaction counts only with its EndTxn.
func (g *Gaps) SeesCommits() bool {
	return g.sees(kmsg.OffsetCommit, kmsg.TxnOffsetCommit, kmsg.EndTxn)
}

// SeesOffsetFetches reports whether a member can be seen to learn where to start.
func (g *Gaps) SeesOffsetFetches() bool { return g.sees(kmsg.OffsetFetch) }

// SeesGroup reports whether the client's membership of a group can be followed.
func (g *Gaps) SeesGroup() bool {
	return g.sees(kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup,
		kmsg.ConsumerGroupHeartbeat, kmsg.ShareGroupHeartbeat)
}

func (g *Gaps) sees(keys ...kmsg.Key) bool {
	if g.LostAll() {
		return false
	}
	for _, key := range keys {
		if _, missed := g.missed[key]; missed {
			return false
		}
	}
	return true
}

// List returns the gaps in the order of their requests' keys.
func (g *Gaps) List() []Gap {
	if g.LostAll() {
		return []Gap{*g.total}
	}
	var list []Gap
	for _, key := range slices.Sorted(maps.Keys(g.missed)) {
		list = append(list, g.missed[key])
	}
	return list
}
