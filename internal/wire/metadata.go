package wire

var metadataAnswers = &layout{
	maxVersion: 13, flexibleFrom: 9, topicIDsFrom: 10,
	head: metadataHead, topic: metadataTopic, partition: metadataPartition,
	topicEnd: metadataTopicEnd, tail: metadataTail,
}

func metadataHead(w *walker, c *cursor) step {
	if w.version >= 3 {
		c.skip(4) // throttle
	}
	w.summary.Brokers = c.length()
	return w.list(c, w.summary.Brokers, metadataBroker, metadataCluster)
}

func metadataBroker(w *walker, c *cursor) step {
	c.skip(4)  // ID
	c.string() // host
	c.skip(4)  // port
	if w.version >= 1 {
		c.string() // rack
	}
	c.skipTags()
	return w.list(c, w.itemsLeft-1, metadataBroker, metadataCluster)
}

func metadataCluster(w *walker, c *cursor) step {
	if w.version >= 2 {
		c.string() // cluster ID
	}
	if w.version >= 1 {
		c.skip(4) // controller
	}
	return w.topics(c)
}

func metadataTopic(w *walker, c *cursor) step {
	errCode := c.int16()
	name := c.string()
	var id [16]byte
	if w.version >= w.topicIDsFrom {
		id = c.uuid()
	}
	if w.version >= 1 {
		c.skip(1) // is internal
	}
	return w.partitions(c, name, id, errCode)
}

func metadataPartition(w *walker, c *cursor) step {
	errCode := c.int16()
	index := c.int32()
	leader := c.int32()
	if w.version >= 7 {
		c.skip(4) // leader epoch
	}
	c.skipInt32s() // replicas
	c.skipInt32s() // in-sync replicas
	if w.version >= 5 {
		c.skipInt32s() // offline replicas
	}
	c.skipTags()
	if !c.ok() {
		return nil
	}
	w.addPartition(index, errCode).Leader = leader
	return w.nextPartition()
}

func metadataTopicEnd(w *walker, c *cursor) step {
	if w.version >= 8 {
		c.skip(4) // authorized operations
	}
	return plainTopicEnd(w, c)
}

func metadataTail(w *walker, c *cursor) step {
	if w.version >= 13 {
		w.summary.Err = c.int16()
	}
	return nil
}
