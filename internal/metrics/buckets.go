package metrics

// The buckets of the clients' histograms. In Prometheus each bound is one more series for
// every broker, topic or kind of request of every pod, so a histogram has only as many as
// its use calls for. A test in kmonprom holds an ordinary pod to 700 series.
var (
	// produceBuckets are the finest, because objectives are set on this latency.
	produceBuckets = []float64{.0005, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 5}

	// These multiply the most, and need only tell healthy from slow and from nearly timed out.
	waitBuckets     = []float64{.005, .1, 2.5}
	requestBuckets  = []float64{.025, .25, 2.5}
	connectBuckets  = []float64{.05, 1}
	throttleBuckets = []float64{.1, 1}

	// A rebalance that waits for a member lasts about as long as a session or rebalance timeout.
	rebalanceBuckets = []float64{.1, 1, 5, 20, 60, 300}
	phaseBuckets     = []float64{.1, 1, 10, 60}

	ageBuckets     = []float64{.1, 1, 10, 300}
	jobWaitBuckets = []float64{.025, 1, 30}
	// processBuckets are among those that the semantic conventions advise.
	processBuckets = []float64{.005, .025, .1, .25, 1, 2.5, 10}
)
