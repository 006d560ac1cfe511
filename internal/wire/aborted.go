package wire

import (
	"cmp"
	"slices"
)

// An abortedTxn is a transaction that a Fetch answer lists as aborted. It covers its
// producer's batches from firstOffset up to that producer's next control batch. Since
// the outcome is known, the control record itself never has to be read.
type abortedTxn struct {
	producerID  int64
	firstOffset int64
}

// abortedTxns tells which of a partition's batches are aborted. All transactions are added
// first, and then the batches are asked about in order. The memory is used again after a reset.
type abortedTxns struct {
	listed []abortedTxn
	sorted bool           // by firstOffset; a broker lists them in the order in which they ended
	begun  int            // how many of them began at or before the latest batch
	open   map[int64]bool // the producers of those that have begun and not ended
}

func (a *abortedTxns) reset() {
	if len(a.listed) == 0 {
		return
	}
	clear(a.open)
	*a = abortedTxns{listed: a.listed[:0], open: a.open}
}

func (a *abortedTxns) add(txn abortedTxn) { a.listed = append(a.listed, txn) }

// covers reports whether a batch of records is aborted.
func (a *abortedTxns) covers(producerID, offset int64) bool {
	a.advance(offset)
	return a.open[producerID]
}

// end takes a control batch.
func (a *abortedTxns) end(producerID, offset int64) {
	a.advance(offset)
	delete(a.open, producerID)
}

func (a *abortedTxns) advance(offset int64) {
	if a.begun == len(a.listed) {
		return
	}
	if !a.sorted {
		slices.SortFunc(a.listed, func(x, y abortedTxn) int { return cmp.Compare(x.firstOffset, y.firstOffset) })
		a.sorted = true
	}
	if a.open == nil {
		a.open = map[int64]bool{}
	}
	for a.begun < len(a.listed) && a.listed[a.begun].firstOffset <= offset {
		a.open[a.listed[a.begun].producerID] = true
		a.begun++
	}
}
