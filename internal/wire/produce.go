package wire

const (
	produceMaxVersion   = 13
	produceFlexibleFrom = 9
	produceTopicIDsFrom = 13
)

var (
	produceRequests = produceLayout(produceRequestHead, produceRequestPartition)
	produceAnswers  = produceLayout((*walker).topics, produceAnswerPartition)
)

func produceLayout(head, partition step) *layout {
	return &layout{
		maxVersion: produceMaxVersion, flexibleFrom: produceFlexibleFrom, topicIDsFrom: produceTopicIDsFrom,
		head: head, topic: plainTopic, partition: partition, topicEnd: plainTopicEnd,
	}
}

func produceRequestHead(w *walker, c *cursor) step {
	if w.version >= 3 {
		c.string() // transactional ID
	}
	w.summary.NoAcks = c.int16() == 0
	c.skip(4) // timeout
	return w.topics(c)
}

func produceRequestPartition(w *walker, c *cursor) step {
	index := c.int32()
	size := c.length()
	if !c.ok() {
		return nil
	}
	w.addPartition(index, 0)
	if w.atLastPartition() {
		return w.records(size, nil)
	}
	return w.records(size, plainPartitionEnd)
}

func produceAnswerPartition(w *walker, c *cursor) step {
	index := c.int32()
	errCode := c.int16()
	baseOffset := c.int64()
	if w.version >= 2 {
		c.skip(8) // log append time
	}
	logStart := int64(-1)
	if w.version >= 5 {
		logStart = c.int64()
	}
	var recordErrors int
	if w.version >= 8 {
		recordErrors = c.length()
	}
	if !c.ok() {
		return nil
	}
	p := w.addPartition(index, errCode)
	p.Offset = baseOffset
	p.LogStart = logStart
	if w.atLastPartition() {
		return nil
	}
	return w.list(c, recordErrors, produceAnswerRecordError, produceAnswerPartitionEnd)
}

func produceAnswerRecordError(w *walker, c *cursor) step {
	c.skip(4)  // index in the batch
	c.string() // message
	c.skipTags()
	return w.list(c, w.itemsLeft-1, produceAnswerRecordError, produceAnswerPartitionEnd)
}

func produceAnswerPartitionEnd(w *walker, c *cursor) step {
	if w.version >= 8 {
		c.string() // error message
	}
	return plainPartitionEnd(w, c)
}
