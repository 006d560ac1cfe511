package worklist_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"example.com/kmon/internal/worklist"
)

// A world is one partition, as a franz-go member and its application go through it. It is the naive
// model too: it keeps every record that was ever polled, and knows which of them still count.
type world struct {
	rand *rand.Rand
	list *worklist.List
	log  []kgo.Record

	owned     bool
	committed int64 // by the group
	position  int64 // the next offset to poll
	buffered  []kgo.Record
	arrivedTo int64 // the highest so far

	// A seek forward that undoes a seek back, before any record was polled, cannot be told from
	// records that are polled and wait to be added. Finished may then wait for the record at doubtedTo.
	wentBack  bool
	doubtedTo int64

	deliveries []*delivery // in the order of the polls
	added      int         // of those

	// These count what has happened, to show that the property was put to the test.
	exact, obsoleteFinishes, folded int
}

type delivery struct {
	record   kgo.Record
	job      worklist.Job
	finished bool
	obsolete bool // it is of an earlier ownership, or the client has since gone back over it
}

func newWorld(seed uint64, limit int64) *world {
	w := &world{rand: rand.New(rand.NewPCG(seed, 0)), list: worklist.New(worklist.Config{Limit: limit, FaultTTL: time.Minute}, new(worklist.Totals))}
	record := kgo.Record{Topic: orders}
	for range 400 {
		w.log = append(w.log, record)
		record.Offset++
		if w.rand.IntN(5) == 0 { // compaction, or a transaction's marker
			record.Offset += w.rand.Int64N(4)
		}
		if w.rand.IntN(20) == 0 {
			record.LeaderEpoch++
		}
	}
	return w
}

func (w *world) step() {
	switch n := w.rand.IntN(100); {
	case n < 10:
		w.fetch()
	case n < 20:
		w.poll()
	case n < 45:
		w.add()
	case n < 88:
		w.work()
	case n < 91:
		w.list.MemberSampled(w.list.Candidates(), w.member(), func(string, int32) bool { return w.owned }, 0)
	case n < 95:
		w.commit()
	case n < 96:
		w.seek()
	case n < 97:
		w.lose()
	default:
		w.gain()
	}
}

func (w *world) fetch() {
	first := slices.IndexFunc(w.log, func(r kgo.Record) bool { return r.Offset >= w.position })
	if !w.owned || len(w.buffered) > 0 || first < 0 {
		return
	}
	w.buffered = w.log[first:min(first+1+w.rand.IntN(12), len(w.log))]
	to := w.buffered[len(w.buffered)-1].Offset + 1
	w.arrivedTo = max(w.arrivedTo, to)
	w.list.Arrived(orders, 0, w.position, to, 0)
}

// poll adds its first record at once, as a loop does. The rest may be added after any event.
func (w *world) poll() {
	if len(w.buffered) == 0 || w.added < len(w.deliveries) {
		return
	}
	n := 1 + w.rand.IntN(len(w.buffered))
	for _, r := range w.buffered[:n] {
		w.deliveries = append(w.deliveries, &delivery{record: r})
		w.position = r.Offset + 1
	}
	w.buffered = w.buffered[n:]
	w.wentBack = false
	w.add()
}

func (w *world) add() {
	if w.added < len(w.deliveries) {
		d := w.deliveries[w.added]
		d.job = w.list.Add(&d.record, 0)
		w.added++
	}
}

// work mostly takes an unfinished job, but any may be failed or finished again.
func (w *world) work() {
	candidates := w.deliveries[:w.added]
	if w.rand.IntN(5) > 0 {
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(d *delivery) bool { return d.finished })
	}
	if len(candidates) == 0 {
		return
	}
	d := candidates[w.rand.IntN(len(candidates))]
	w.list.Began(&d.job, 0, 0)
	if w.rand.IntN(3) == 0 {
		w.list.Failed(&d.job, 0, "failure", 0)
		return
	}
	w.list.Finish(&d.job, 0)
	if d.obsolete && !d.finished {
		w.obsoleteFinishes++
	}
	d.finished = true
}

func (w *world) commit() {
	if finished, ok := w.finished(); ok {
		w.committed = finished.Offset
		w.list.Committed(orders, 0, finished.Offset, 0)
	}
}

// seek also stands for an abort, which goes back to the commit.
func (w *world) seek() {
	if !w.owned {
		return
	}
	targets := []int64{w.committed, max(w.position-w.rand.Int64N(15), 0), w.position + w.rand.Int64N(15)}
	target := targets[w.rand.IntN(len(targets))]
	if target < w.position {
		w.wentBack = true
	} else if w.wentBack {
		w.doubtedTo = w.arrivedTo
	}
	w.position = target
	w.buffered = nil
	w.makeObsoleteFrom(w.position)
}

func (w *world) lose() {
	w.owned = false
	w.buffered = nil
	w.makeObsoleteFrom(0)
}

func (w *world) gain() {
	if w.owned {
		return
	}
	if w.rand.IntN(2) == 0 { // another member has worked on the partition
		w.committed += w.rand.Int64N(20)
	}
	w.owned = true
	w.wentBack = true
	w.position = w.committed
	w.list.Gained(orders, 0, 0)
}

func (w *world) makeObsoleteFrom(offset int64) {
	for _, d := range w.deliveries {
		if d.record.Offset >= offset {
			d.obsolete = true
		}
	}
}

func (w *world) member() *worklist.Member {
	if !w.owned {
		return &worklist.Member{}
	}
	return &worklist.Member{Polled: offsetsAt(w.position), Committed: offsetsAt(w.committed)}
}

func (w *world) finished() (kgo.EpochOffset, bool) {
	finished, ok := finishedOf(w.list, w.member(), 0)[orders][0]
	return finished, ok
}

// bound returns the highest offset that is safe to commit.
func (w *world) bound() int64 {
	bound := w.position
	for _, d := range w.deliveries {
		if !d.obsolete && !d.finished {
			bound = min(bound, d.record.Offset)
		}
	}
	return bound
}

// fitsEpoch reports whether the offset is that of a record with that epoch, or the one just after it.
func (w *world) fitsEpoch(finished kgo.EpochOffset) bool {
	return slices.ContainsFunc(w.log, func(r kgo.Record) bool {
		return r.LeaderEpoch == finished.Epoch && (r.Offset == finished.Offset || r.Offset+1 == finished.Offset)
	})
}

// progress returns the offset after the last job that only finished ones precede. It returns false if there is
// none, or while the List cannot yet know all that the model does, because obsolete jobs are not yet replaced.
func (w *world) progress() (offset int64, known bool) {
	added := w.deliveries[:w.added]
	for i, d := range added {
		if d.obsolete && (!d.finished || i == len(added)-1) {
			return 0, false
		}
	}
	for _, d := range added {
		if !d.obsolete && d.record.Offset < w.bound() {
			offset = max(offset, d.record.Offset+1)
		}
	}
	return offset, offset > 0 && added[len(added)-1].record.Offset >= w.doubtedTo
}

func TestFinishedFollowsANaiveModel(t *testing.T) {
	for name, limit := range map[string]int64{"within the limit": 1000, "past the limit": 3} {
		t.Run(name, func(t *testing.T) {
			var total world
			for seed := range uint64(300) {
				w := newWorld(seed, limit)
				w.gain()
				for step := range 600 {
					w.step()
					if problem := w.check(limit == 1000); problem != "" {
						require.FailNow(t, problem, "seed %d, step %d", seed, step)
					}
				}
				total.exact += w.exact
				total.obsoleteFinishes += w.obsoleteFinishes
				total.folded += w.folded
			}
			assert.Greater(t, total.exact, 10_000)
			assert.Greater(t, total.obsoleteFinishes, 1000)
			assert.Equal(t, limit == 3, total.folded > 0)
		})
	}
}

// check returns what is wrong. Past the limit, Finished has to be exact only once all jobs have finished.
func (w *world) check(withinLimit bool) string {
	snapshot := snapshotOf(0, w.list)
	if snapshot.OverLimit {
		w.folded++
	}
	finished, present := w.finished()
	progress, known := w.progress()
	allFinished := !slices.ContainsFunc(w.deliveries[:w.added], func(d *delivery) bool { return !d.finished })
	mustBeExact := known && (withinLimit || allFinished)
	if mustBeExact {
		w.exact++
	}
	switch {
	case present && !w.owned:
		return "it covers a lost partition"
	case present && finished.Offset > w.bound():
		return fmt.Sprintf("%d passes %d", finished.Offset, w.bound())
	case present && !w.fitsEpoch(finished):
		return fmt.Sprintf("%v has the wrong epoch", finished)
	case mustBeExact && finished.Offset < progress:
		return fmt.Sprintf("%d (present: %t) is behind %d", finished.Offset, present, progress)
	case allFinished && snapshot.Unfinished != 0:
		return fmt.Sprintf("%d jobs are left", snapshot.Unfinished)
	default:
		return ""
	}
}
