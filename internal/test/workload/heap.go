package workload

import "runtime"

// Heap returns the bytes that the process really holds, goroutines' stacks included.
func Heap() int64 {
	runtime.GC()
	runtime.GC() // the first only empties the pools into their victim caches
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc + stats.StackInuse)
}
