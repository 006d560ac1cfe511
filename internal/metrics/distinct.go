package metrics

import (
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"

	"go.opentelemetry.io/otel/attribute"
)

// exactlyCounted bounds the memory of a distinctSeries at 16 kB, and its standard error at about 2%.
const exactlyCounted = 2048

// A distinctSeries counts how many different series it has been given. Past exactlyCounted it
// estimates that from how close together the lowest hashes lie. The zero value is ready.
type distinctSeries struct {
	lowest []uint64 // sorted
}

func (d *distinctSeries) add(s *Series) {
	sum := sha256.Sum256([]byte(s.attrs().set.Encoded(attribute.DefaultEncoder()) + s.hidden))
	hash := binary.BigEndian.Uint64(sum[:])
	i, isKnown := slices.BinarySearch(d.lowest, hash)
	if isKnown || i == exactlyCounted {
		return
	}
	kept := d.lowest[:min(len(d.lowest), exactlyCounted-1)]
	d.lowest = slices.Insert(kept, i, hash)
}

// count never falls.
func (d *distinctSeries) count() int {
	if len(d.lowest) < exactlyCounted {
		return len(d.lowest)
	}
	share := float64(d.lowest[exactlyCounted-1]) / math.MaxUint64
	return int(exactlyCounted / share)
}
