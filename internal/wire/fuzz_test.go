package wire

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// requireSound plays data whole and in pieces. Whatever it is, the observer must
// not panic, must end each request once, and must not depend on the pieces.
func requireSound(t *testing.T, data []byte, pieceSize uint8, play func(*link, [][]byte)) {
	whole, pieces := newLink(), newLink()
	play(whole, [][]byte{data})
	play(pieces, slices.Collect(slices.Chunk(data, int(pieceSize)+1)))
	require.NoError(t, whole.conn.Close())
	require.NoError(t, pieces.conn.Close())

	open := 0
	for _, e := range whole.events {
		require.NotContains(t, e, string(Panicked))
		switch what, _, _ := strings.Cut(e, " "); what {
		case "sent":
			open++
		case "answered", "abandoned":
			open--
		}
		require.GreaterOrEqual(t, open, 0)
	}
	require.Zero(t, open)

	// A write settles acks=0, so how those end does depend on the pieces.
	if !slices.ContainsFunc(whole.requests, func(r Request) bool { return r.NoAcks }) {
		require.Equal(t, whole.events, pieces.events)
		for i, a := range whole.answers {
			require.Equal(t, a.Summary, pieces.answers[i].Summary)
		}
	}
	require.Len(t, pieces.requests, len(whole.requests))
	for i, r := range whole.requests {
		require.Equal(t, r.Summary, pieces.requests[i].Summary)
	}
}

func FuzzRequests(f *testing.F) {
	for _, v := range []int16{2, 7, 9, 12, 13} {
		produce, _ := produceRequest(v)
		fetch, _ := fetchRequest(v)
		f.Add(slices.Concat(requestFrame(produce, 0), ping(1)), uint8(v))
		f.Add(requestFrame(fetch, 0), uint8(0))
	}
	for _, key := range decodedKeys() {
		f.Add(requestFrame(blankRequest(key, key.Request().MaxVersion()), 0), uint8(2))
	}
	f.Add(slices.Concat(unackedProduce(0), unackedProduce(1)), uint8(40))
	f.Add(slices.Concat(requestFrame(blankRequest(kmsg.SASLHandshake, 0), 0), framed([]byte("token")), ping(1)), uint8(1))

	f.Fuzz(func(t *testing.T, data []byte, pieceSize uint8) {
		requireSound(t, data, pieceSize, func(l *link, chunks [][]byte) { l.send(chunks...) })
	})
}

func FuzzAnswers(f *testing.F) {
	add := func(answer kmsg.Response) {
		f.Add(uint8(answer.Key()), uint8(answer.GetVersion()), slices.Concat(answerFrame(answer, 0), pong(1)), uint8(2))
	}
	for _, v := range []int16{2, 7, 9, 12, 13} {
		produce, _ := produceAnswer(v)
		fetch, _ := fetchAnswer(v)
		metadata, _ := metadataAnswer(v)
		shareFetch, _ := shareFetchAnswer(v % 3)
		for _, answer := range []kmsg.Response{produce, fetch, metadata, shareFetch} {
			add(answer)
		}
	}
	for _, key := range decodedKeys() {
		add(blankRequest(key, key.Request().MaxVersion()).ResponseKind())
	}

	f.Fuzz(func(t *testing.T, key, version uint8, data []byte, pieceSize uint8) {
		if kmsg.Key(key).Request() == nil {
			t.Skip("no such request")
		}
		requireSound(t, data, pieceSize, func(l *link, chunks [][]byte) {
			l.send(requestFrame(blankRequest(kmsg.Key(key), int16(version)), 0), ping(1))
			l.receive(chunks...)
		})
	})
}
