package wire

// A step reads one header and returns the step for the next, or nil at the end
// of what is worth reading. If the header is cut short the same step runs
// again with more bytes, so it changes nothing until it has checked c.ok.
type step func(w *walker, c *cursor) step

// A layout describes a message that is a list of topics with partitions.
type layout struct {
	maxVersion   int16
	flexibleFrom int16
	topicIDsFrom int16

	head      step // ends in w.topics
	topic     step // ends in w.partitions
	partition step // ends in w.nextPartition
	topicEnd  step // ends in w.nextTopic
	tail      step
}

// A walker fills a Summary from a message's headers.
type walker struct {
	*layout
	version int16
	summary *Summary

	current        *Partition
	topicsLeft     int
	partitionsLeft int
	itemsLeft      int // of the list inside the current header
	recordsLeft    int // bytes of the current partition's batches
	afterRecords   step
	entries        int         // topics and partitions so far, at most maxEntries
	forgetting     bool        // it has reached a Fetch request's forgotten topics
	aborted        abortedTxns // of the current partition
	spans          []span      // of the current partition, in a ShareFetch answer
}

func (w *walker) start(l *layout, version int16, into *Summary) step {
	w.layout = l
	w.version = version
	w.summary = into
	w.entries = 0
	w.forgetting = false
	return l.head
}

// topics reads a topic list's length, which must end the calling header.
func (w *walker) topics(c *cursor) step {
	n := c.length()
	if !c.ok() {
		return nil
	}
	w.topicsLeft = n
	return w.nextTopic()
}

func (w *walker) nextTopic() step {
	if w.topicsLeft == 0 {
		return w.tail
	}
	w.topicsLeft--
	return w.topic
}

// partitions reads a partition list's length, which must end the calling
// header, and adds the topic.
func (w *walker) partitions(c *cursor, name []byte, id [16]byte, errCode int16) step {
	n := c.length()
	if len(name) > maxTopicName || n >= maxEntries-w.entries {
		c.fail(TooLarge)
	}
	if !c.ok() {
		return nil
	}
	w.entries += n + 1
	t := w.summary.addTopic(name, id)
	t.Err = errCode
	t.Forgotten = w.forgetting
	w.partitionsLeft = n
	return w.nextPartition()
}

func (w *walker) nextPartition() step {
	if w.partitionsLeft == 0 {
		return w.topicEnd
	}
	w.partitionsLeft--
	return w.partition
}

// atLastPartition lets a step end the walk at the last partition. For a message with
// a single partition, that saves a third of the steps.
func (w *walker) atLastPartition() bool { return w.partitionsLeft == 0 && w.topicsLeft == 0 }

func (w *walker) addPartition(index int32, errCode int16) *Partition {
	p := w.summary.Topics[len(w.summary.Topics)-1].addPartition(index)
	p.Err = errCode
	w.current = p
	w.aborted.reset()
	return p
}

// records walks size bytes of record batches and then goes on with next.
func (w *walker) records(size int, next step) step {
	if size == 0 {
		return next
	}
	w.recordsLeft = size
	w.afterRecords = next
	return batch
}

func batch(w *walker, c *cursor) step {
	b := &w.current.Batches
	w.recordsLeft -= b.nextBatch(c, w.recordsLeft, &w.aborted)
	if w.recordsLeft == 0 {
		return w.afterRecords
	}
	if next := c.off + c.bulk; c.ok() && next < len(c.buf) {
		n := b.addWhole(c.buf[next:min(len(c.buf), next+w.recordsLeft)], &w.aborted)
		c.bulk += n
		w.recordsLeft -= n
	}
	if w.recordsLeft > 0 {
		return batch
	}
	return w.afterRecords
}

// list walks n items and then goes on with next. An item ends in w.list with
// one fewer than w.itemsLeft.
func (w *walker) list(c *cursor, n int, item, next step) step {
	if !c.ok() {
		return nil
	}
	w.itemsLeft = n
	if n == 0 {
		return next
	}
	return item
}

func plainTopic(w *walker, c *cursor) step {
	if w.version >= w.topicIDsFrom {
		return w.partitions(c, nil, c.uuid(), 0)
	}
	return w.partitions(c, c.string(), [16]byte{}, 0)
}

func plainPartitionEnd(w *walker, c *cursor) step {
	c.skipTags()
	if !c.ok() {
		return nil
	}
	return w.nextPartition()
}

func plainTopicEnd(w *walker, c *cursor) step {
	c.skipTags()
	if !c.ok() {
		return nil
	}
	return w.nextTopic()
}
