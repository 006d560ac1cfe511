package wire

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// holds searches all the memory that v can reach, the spare capacity of slices
// too. Reflection keeps the search whole when a field is added.
func holds(v reflect.Value, text []byte) bool {
	switch v.Kind() {
	case reflect.String:
		return bytes.Contains([]byte(v.String()), text)
	case reflect.Pointer, reflect.Interface:
		return !v.IsNil() && holds(v.Elem(), text)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Name != "At" && holds(value, text) {
				return true
			}
		}
	case reflect.Slice:
		v = v.Slice(0, v.Cap())
		if v.Type().Elem().Kind() == reflect.Uint8 {
			return bytes.Contains(v.Bytes(), text)
		}
		for i := range v.Len() {
			if holds(v.Index(i), text) {
				return true
			}
		}
	}
	return false
}

// everHolds plays one exchange in reads and writes of the given size, and looks
// after each for text in the observer's state and in what it has published.
func everHolds(t *testing.T, request, answer []byte, size int, text string) (held bool) {
	t.Helper()
	l := newTestConn()
	look := func() { held = held || holds(reflect.ValueOf(&l.conn.exchange), []byte(text)) }
	for ; len(request) > 0; request = request[min(size, len(request)):] {
		_, _ = l.conn.Write(request[:min(size, len(request))])
		look()
	}
	for l.inner.unread = answer; len(l.inner.unread) > 0; {
		_, _ = l.conn.Read(make([]byte, size))
		look()
	}
	require.NotEmpty(t, l.answers, l.events)
	return held
}

func TestSecretsAreNeverRetained(t *testing.T) {
	const secret = recordContent
	type pair struct{ request, answer []byte }
	of := func(request kmsg.Request, answer kmsg.Response) pair {
		return pair{requestFrame(request, 0), answerFrame(answer, 0)}
	}
	produce, _ := produceRequest(13)
	produced, _ := produceAnswer(13)
	fetch, _ := fetchAnswer(12)
	shareFetch, _ := shareFetchAnswer(1)
	legacy := sized((&kmsg.MessageV0{Key: []byte(secret), Value: []byte(secret)}).AppendTo(nil))
	handshake := of(blankRequest(kmsg.SASLHandshake, 0), &kmsg.SASLHandshakeResponse{})

	for name, p := range map[string]pair{
		"produced records": of(produce, produced),
		"fetched records":  of(blankRequest(kmsg.Fetch, 12), fetch),
		"shared records":   of(blankRequest(kmsg.ShareFetch, 1), shareFetch),
		"legacy messages":  of(blankRequest(kmsg.Fetch, 12), fetched(legacy, nil)),
		"SASL messages": of(&kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(secret)},
			&kmsg.SASLAuthenticateResponse{Version: 2, SASLAuthBytes: []byte(secret)}),
		"an admin request": of(&kmsg.RenewDelegationTokenRequest{HMAC: []byte(secret)}, &kmsg.RenewDelegationTokenResponse{}),
		// franz-go writes a frame at once, so only the broker's tokens can be split.
		"the broker's unframed token": {handshake.request, append(handshake.answer, framed([]byte(secret))...)},
	} {
		t.Run(name, func(t *testing.T) {
			require.Contains(t, string(p.request)+string(p.answer), secret)
			for _, size := range []int{1, 7, 64, 4096} {
				assert.False(t, everHolds(t, p.request, p.answer, size, secret[:4]), "in pieces of %d", size)
			}
		})
	}

	t.Run("the client's unframed token", func(t *testing.T) {
		for _, chunks := range splits(framed([]byte(secret))) {
			l := newTestConn()
			l.send(append([][]byte{handshake.request}, chunks...)...)
			require.False(t, holds(reflect.ValueOf(&l.conn.exchange), []byte(secret[:4])))
		}
	})

	t.Run("the search finds what is kept", func(t *testing.T) {
		p := of(&kmsg.HeartbeatRequest{Group: secret}, &kmsg.HeartbeatResponse{})
		assert.True(t, everHolds(t, p.request, p.answer, 7, secret[:4]))
	})
}
