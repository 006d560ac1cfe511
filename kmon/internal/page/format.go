package page

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/kmon/lag"
)

// absent stands for a value that is unknown or does not apply.
const absent = "–"

// count formats a number with commas between the thousands.
func count(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func optionalCount(n *int64) string {
	if n == nil {
		return absent
	}
	return count(*n)
}

// seconds formats a duration in a unit that leaves it two or three digits.
func seconds(s float64) string {
	whole := int64(math.Round(s))
	switch {
	case s <= 0:
		return "0 s"
	case s < 0.00995:
		return fmt.Sprintf("%.1f ms", 1000*s)
	case s < 0.9995:
		return fmt.Sprintf("%.0f ms", 1000*s)
	case s < 9.95:
		return fmt.Sprintf("%.1f s", s)
	case whole < 60:
		return fmt.Sprintf("%d s", whole)
	case whole < 3600:
		return fmt.Sprintf("%d min %d s", whole/60, whole%60)
	case whole < 48*3600:
		return fmt.Sprintf("%d h %d min", whole/3600, whole%3600/60)
	default:
		return fmt.Sprintf("%.0f days", s/(24*3600))
	}
}

func optionalSeconds(s *lag.Seconds) string {
	if s == nil {
		return absent
	}
	return seconds(float64(*s))
}

func latency(s *float64) string { return optionalSeconds((*lag.Seconds)(s)) }

func duration(d time.Duration) string { return seconds(d.Seconds()) }

func rate(perSecond *float64) string {
	switch {
	case perSecond == nil:
		return absent
	case *perSecond > 0 && *perSecond < 10:
		return fmt.Sprintf("%.1f", *perSecond)
	default:
		return count(int64(math.Round(*perSecond)))
	}
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

func share(of *float64) string {
	if of == nil {
		return absent
	}
	return percent(*of)
}

func times(factor *float64) string {
	if factor == nil {
		return absent
	}
	return fmt.Sprintf("%.1f×", *factor)
}

func size(bytes *int64) string {
	if bytes == nil {
		return absent
	}
	n := float64(*bytes)
	units := []string{"B", "kB", "MB", "GB", "TB", "PB", "EB"}
	for n >= 999.5 {
		n /= 1000
		units = units[1:]
	}
	return fmt.Sprintf("%.3g %s", n, units[0])
}

// A Stage is one of the places in which a partition's offsets wait.
type Stage struct {
	Name    string
	Offsets int64
}

// stages returns those that are not empty, the one with the oldest offsets first.
func stages(s *lag.Stages) []Stage {
	all := []Stage{{"application", s.Application}, {"buffer", s.Buffer}, {"broker", s.Broker}, {"held", s.Held}}
	return slices.DeleteFunc(all, func(stage Stage) bool { return stage.Offsets == 0 })
}

// maxRanges keeps a list of partitions to about a line.
const maxRanges = 12

// ranges writes sorted partitions as 0–3, 7, 9–12.
func ranges(partitions []int32) string {
	var parts []string
	for i := 0; i < len(partitions); {
		if len(parts) == maxRanges {
			return fmt.Sprintf("%s and %d more", strings.Join(parts, ", "), len(partitions)-i)
		}
		last := i
		for last+1 < len(partitions) && partitions[last+1] == partitions[last]+1 {
			last++
		}
		part := strconv.Itoa(int(partitions[i]))
		if last > i {
			part += "–" + strconv.Itoa(int(partitions[last]))
		}
		parts = append(parts, part)
		i = last + 1
	}
	return strings.Join(parts, ", ")
}

// Ago formats how long before d.Now a time was.
func (d *Data) Ago(t time.Time) string {
	if t.IsZero() {
		return absent
	}
	return duration(max(d.Now.Sub(t).Round(100*time.Millisecond), 0))
}
