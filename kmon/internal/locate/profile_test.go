package locate

import (
	"fmt"
	"sync"
	"testing"
)

// BenchmarkProfile has goroutines that are 10 to 30 frames deep, and searches once.
func BenchmarkProfile(b *testing.B) {
	for _, goroutines := range []int{100, 1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(goroutines), func(b *testing.B) {
			var parked, ended sync.WaitGroup
			parked.Add(goroutines)
			for i := range goroutines {
				ended.Go(func() {
					descend(3+i%20, func() {
						parked.Done()
						saveOrder(b.Context())
					})
				})
			}
			b.Cleanup(ended.Wait)
			parked.Wait()
			b.ReportAllocs()
			for b.Loop() {
				(&Process{Profile: TakeProfile()}).Find(Promise{})
			}
		})
	}
}
