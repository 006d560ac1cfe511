package timing

import "slices"

// DropLeastUseful makes room in a history of at least three points. It removes the one whose
// neighbours are closest in time, which loses the least precision. The first and the last always stay.
func DropLeastUseful[Point any](points []Point, gap func(earlier, later Point) int64) []Point {
	gapWithout := func(i int) int64 { return gap(points[i-1], points[i+1]) }
	least := 1
	for i := 2; i < len(points)-1; i++ {
		if gapWithout(i) < gapWithout(least) {
			least = i
		}
	}
	return slices.Delete(points, least, least+1)
}
