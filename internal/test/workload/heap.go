package workload

import "runtime"

// Heap returns the bytes that are live after garbage collection, including goroutine stacks.
func Heap() int64 {
	runtime.GC()
	runtime.GC() // a sync.Pool's contents survive one collection
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}
