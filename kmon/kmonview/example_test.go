package kmonview_test

import (
	"log"

	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/kmon/kmon"
	"example.com/kmon/kmon/kmonview"
)

func ExampleCompact() {
	reader := sdkmetric.NewManualReader() // or a periodic reader with your exporter
	provider := sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader), sdkmetric.WithView(kmonview.Compact()...))

	mon, err := kmon.New(kmon.WithMeterProvider(provider))
	if err != nil {
		log.Fatal(err)
	}
	defer mon.Close()
}
