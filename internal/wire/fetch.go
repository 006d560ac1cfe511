package wire

const fetchFlexibleFrom = 12

var (
	fetchRequests      = fetchLayout(fetchRequestHead, fetchRequestPartition, fetchRequestTail)
	forgottenTopics    = fetchLayout(nil, forgottenPartition, nil)
	fetchAnswers       = fetchLayout(fetchAnswerHead, fetchAnswerPartition, nil)
	shareFetchRequests = &layout{
		maxVersion: 2,
		head:       shareFetchRequestHead, topic: plainTopic, partition: shareFetchRequestPartition, topicEnd: plainTopicEnd,
	}
	shareFetchAnswers = &layout{
		maxVersion: 2,
		head:       shareFetchAnswerHead, topic: plainTopic, partition: shareFetchAnswerPartition, topicEnd: plainTopicEnd,
	}
)

func fetchLayout(head, partition, tail step) *layout {
	return &layout{
		maxVersion: 18, flexibleFrom: fetchFlexibleFrom, topicIDsFrom: 13,
		head: head, topic: plainTopic, partition: partition, topicEnd: plainTopicEnd, tail: tail,
	}
}

func fetchRequestHead(w *walker, c *cursor) step {
	if w.version <= 14 {
		c.skip(4) // replica ID
	}
	c.skip(8) // max wait, min bytes
	if w.version >= 3 {
		c.skip(4) // max bytes
	}
	if w.version >= 4 {
		w.summary.ReadCommitted = c.int8() == 1
	}
	w.summary.FullFetch = true
	if w.version >= 7 {
		c.skip(4) // session ID
		w.summary.FullFetch = c.int32() <= 0
	}
	return w.topics(c)
}

func fetchRequestPartition(w *walker, c *cursor) step {
	index := c.int32()
	if w.version >= 9 {
		c.skip(4) // current leader epoch
	}
	offset := c.int64()
	if w.version >= 12 {
		c.skip(4) // last fetched epoch
	}
	if w.version >= 5 {
		c.skip(8) // log start
	}
	c.skip(4) // max bytes
	c.skipTags()
	if !c.ok() {
		return nil
	}
	w.addPartition(index, 0).Offset = offset
	c.bulk = w.askedPartitions(c.buf[c.off:])
	return w.nextPartition()
}

// fetchRequestTail walks the forgotten topics as a second list of topics.
func fetchRequestTail(w *walker, c *cursor) step {
	if w.version < 7 {
		return nil
	}
	w.forgetting = true
	w.layout = forgottenTopics
	return w.topics(c)
}

func forgottenPartition(w *walker, c *cursor) step {
	index := c.int32()
	if !c.ok() {
		return nil
	}
	w.addPartition(index, 0)
	return w.nextPartition()
}

func fetchAnswerHead(w *walker, c *cursor) step {
	if w.version >= 1 {
		w.summary.Throttled = c.int32() > 0
	}
	if w.version >= 7 {
		w.summary.Err = c.int16()
		c.skip(4) // session ID
	}
	return w.topics(c)
}

func fetchAnswerPartition(w *walker, c *cursor) step {
	index := c.int32()
	errCode := c.int16()
	highWatermark := c.int64()
	lastStable := int64(-1)
	logStart := int64(-1)
	aborted := 0
	if w.version >= 4 {
		lastStable = c.int64()
		if w.version >= 5 {
			logStart = c.int64()
		}
		aborted = c.length()
	}
	if aborted > maxEntries {
		c.fail(TooLarge)
	}
	var size int
	var replica int32
	if aborted == 0 { // the usual case, in one step
		replica, size = replicaAndSize(w, c)
	}
	if !c.ok() {
		return nil
	}
	p := w.addPartition(index, errCode)
	p.HighWatermark = highWatermark
	p.LastStable = lastStable
	p.LogStart = logStart
	p.ReadReplica = replica
	w.itemsLeft = aborted
	if aborted > 0 {
		return fetchAnswerAborted
	}
	return w.records(size, fetchAnswerPartitionEnd)
}

func fetchAnswerAborted(w *walker, c *cursor) step {
	txn := abortedTxn{producerID: c.int64(), firstOffset: c.int64()}
	c.skipTags()
	if c.ok() {
		w.aborted.add(txn)
	}
	return w.list(c, w.itemsLeft-1, fetchAnswerAborted, fetchAnswerRecords)
}

func fetchAnswerRecords(w *walker, c *cursor) step {
	replica, size := replicaAndSize(w, c)
	if !c.ok() {
		return nil
	}
	w.current.ReadReplica = replica
	return w.records(size, fetchAnswerPartitionEnd)
}

func fetchAnswerPartitionEnd(w *walker, c *cursor) step {
	c.skipTags()
	if !c.ok() {
		return nil
	}
	c.bulk = w.answeredPartitions(c.buf[c.off:])
	return w.nextPartition()
}

func replicaAndSize(w *walker, c *cursor) (replica int32, size int) {
	replica = NoBroker
	if w.version >= 11 {
		replica = c.int32()
	}
	return replica, c.length()
}

func shareFetchRequestHead(w *walker, c *cursor) step {
	c.string() // group
	c.string() // member
	c.skip(16) // session epoch, max wait, min bytes, max bytes
	if w.version >= 1 {
		c.skip(8) // max records, batch size
	}
	if w.version >= 2 {
		c.skip(2) // acquire mode, is renew
	}
	return w.topics(c)
}

// shareFetchRequestPartition keeps only the partitions that have acknowledgements.
func shareFetchRequestPartition(w *walker, c *cursor) step {
	index := c.int32()
	if w.version == 0 {
		c.skip(4) // max bytes
	}
	acknowledgements := c.length()
	if !c.ok() {
		return nil
	}
	if acknowledgements == 0 {
		return plainPartitionEnd
	}
	w.summary.Acknowledges = true
	w.addPartition(index, 0)
	return w.list(c, acknowledgements, shareFetchRequestAcknowledgement, plainPartitionEnd)
}

func shareFetchRequestAcknowledgement(_ *walker, c *cursor) step {
	c.skip(16)          // first and last offset
	c.bulk = c.length() // a byte for each type
	return shareFetchRequestAcknowledgementEnd
}

func shareFetchRequestAcknowledgementEnd(w *walker, c *cursor) step {
	c.skipTags()
	return w.list(c, w.itemsLeft-1, shareFetchRequestAcknowledgement, plainPartitionEnd)
}

func shareFetchAnswerHead(w *walker, c *cursor) step {
	w.summary.Throttled = c.int32() > 0
	w.summary.Err = c.int16()
	c.string() // error message
	if w.version >= 1 {
		c.skip(4) // lock timeout
	}
	return w.topics(c)
}

func shareFetchAnswerPartition(w *walker, c *cursor) step {
	index := c.int32()
	errCode := c.int16()
	c.string() // error message
	acknowledgeErr := c.int16()
	c.string() // acknowledge error message
	c.skip(8)  // current leader
	c.skipTags()
	size := c.length()
	if !c.ok() {
		return nil
	}
	w.addPartition(index, errCode).AcknowledgeErr = acknowledgeErr
	w.spans = w.spans[:0]
	if size == 0 {
		return shareFetchAnswerRanges
	}
	w.recordsLeft = size
	return shareBatch
}

func shareFetchAnswerRanges(w *walker, c *cursor) step {
	return w.list(c, c.length(), shareFetchAnswerRange, plainPartitionEnd)
}

func shareFetchAnswerRange(w *walker, c *cursor) step {
	first := c.int64()
	last := c.int64()
	c.skip(2) // delivery count
	c.skipTags()
	if c.ok() {
		w.current.Acquired += w.acquired(first, last)
	}
	return w.list(c, w.itemsLeft-1, shareFetchAnswerRange, plainPartitionEnd)
}
