package wire

import "slices"

// closing abandons the open requests at once, since the client may never read again.
//
// The bytes are still followed, because the client may yet get an answer and act on
// it. A read or a write that succeeded just before Close may not have returned, and
// a TLS connection gives out what it has buffered even after Close.
func (e *exchange) closing() {
	observer := e.observer
	e.observer = afterClose{observer}
	abandon(observer, e.openRequests())
}

func (e *exchange) openRequests() []*Request { return slices.Concat(e.pending, e.unacked) }

func abandon(observer Observer, requests []*Request) {
	for _, r := range requests {
		contain(func() { observer.Abandoned(r) })
	}
}

// afterClose stands for the Observer of a closed connection, which has no open request.
// It presents a late answer as that of a retry, which every Observer has to expect.
type afterClose struct{ Observer }

func (afterClose) Sent(*Request)      {}
func (afterClose) Abandoned(*Request) {}

func (o afterClose) Answered(r *Request, a *Answer) {
	o.Observer.Sent(r)
	o.Observer.Answered(r, a)
}
