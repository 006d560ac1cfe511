package side_test

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kmsg"

	"example.com/kmon/internal/side"
)

var errUnscripted = errors.New("the stub has no response for this request")

func orders(index int32) side.Partition { return side.Partition{Topic: "orders", Index: index} }

// A stubBroker gives responses that a fake cluster will not, such as incomplete ones.
type stubBroker struct {
	responses []kmsg.Response // each answers the requests with its key
	err       error           // for the other requests; nil stands for errUnscripted
	requests  []kmsg.Request  // those received
}

func answering(responses ...kmsg.Response) *stubBroker { return &stubBroker{responses: responses} }

func failing(err error) *stubBroker { return &stubBroker{err: err} }

func (b *stubBroker) Request(_ context.Context, req kmsg.Request) (kmsg.Response, error) {
	b.requests = append(b.requests, req)
	for _, resp := range b.responses {
		if resp.Key() == req.Key() {
			return resp, nil
		}
	}
	if b.err != nil {
		return nil, b.err
	}
	return nil, errUnscripted
}
