package main

import (
	"fmt"
	"time"

	"example.com/kmon/examples/internal/plural"
)

func progressLine(now, span time.Duration, recent figures, recordSize int) string {
	rtt := &recent.read.latencies
	return fmt.Sprintf("%6.1fs  acked %s  read %s  RTT p50 %s  p99 %s", now.Seconds(),
		rates(recent.acked.count(), recordSize, span), rates(recent.read.count(), recordSize, span),
		percentileCell(rtt, 50), percentileCell(rtt, 99))
}

func printSummary(say printer, total figures, recordSize int) {
	say("")
	say(fmt.Sprintf("Sent %s: %d acknowledged, %d read, %d repeated.",
		plural.Count(total.sent, "record"), total.acked.count(), total.read.count(), total.repeated))
	say("produce " + rates(total.acked.count(), recordSize, total.acked.last))
	say("consume " + rates(total.read.count(), recordSize, total.read.last))
	say("ack  " + percentiles(&total.acked.latencies))
	say("RTT  " + percentiles(&total.read.latencies))
}

func rates(records, recordSize int, span time.Duration) string {
	var perSecond float64
	if span > 0 {
		perSecond = float64(records) / span.Seconds()
	}
	return fmt.Sprintf("%8.0f records/s %7.2f MB/s", perSecond, perSecond*float64(recordSize)/1e6)
}

func percentiles(h *histogram) string {
	return fmt.Sprintf("p50 %s  p95 %s  p99 %s  p99.9 %s  max %s",
		percentileCell(h, 50), percentileCell(h, 95), percentileCell(h, 99), percentileCell(h, 99.9), percentileCell(h, 100))
}

func percentileCell(h *histogram, percent float64) string {
	if h.count == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2fms", h.percentile(percent).Seconds()*1000)
}
