package main

import (
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// An orderStore stands for the database to which the consumers write.
type orderStore struct {
	// rowLock is nil unless the next order is to hang, which it does until the channel is closed.
	rowLock atomic.Pointer[chan struct{}]
}

// saveOrder is the consumers' handler. It has nothing to do for a refund.
func (s *orderStore) saveOrder(record *kgo.Record) {
	if string(record.Value) != ordersLabel {
		return
	}
	if lock := s.rowLock.Swap(nil); lock != nil {
		<-*lock // this wait has no deadline, which is the bug
	}
}

// poisonNext imitates a row that another transaction keeps locked.
func (s *orderStore) poisonNext() (release func()) {
	lock := make(chan struct{})
	s.rowLock.Store(&lock)
	return func() { close(lock) }
}
