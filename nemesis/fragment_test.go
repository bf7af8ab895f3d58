package nemesis

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/seeded"
)

// inOrder is a Sink for one sender's numbered packets.
type inOrder struct {
	t       require.TestingT
	lengths []int // of those that have been sent
	got     int
}

func (s *inOrder) Deliver(_ int, got *Header, payload []byte) bool {
	wantHeader, want := numbered(s.got, s.lengths[s.got])
	require.Equal(s.t, wantHeader.Tag, got.Tag)
	require.Equal(s.t, string(want), string(payload))
	s.got++
	return true
}

func TestStoppedSendersThatHoldCellsBlockNobody(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		shms, sink := newShms(2), &inOrder{t: t}
		receiver, sender := shms[0], shms[1]
		receiver.inbox.ringsTaken.Store(allRings)
		for _, class := range cellClasses[rapid.IntRange(0, classes-1).Draw(t, "smallest class held"):] {
			for range class.count {
				_, ok := receiver.queue.take(class.size)
				require.True(t, ok)
			}
		}
		// The sender moves only when its bell has rung, so a missing ring is a failure.
		bell := sender.segment.Bell(1)
		step := func() {
			bell.Arm()
			require.True(t, receiver.Poll(sink), "the sender waits, and nothing is on its way")
			require.False(t, bell.Armed(), "the sender is not told of the room")
			sender.Poll(tags{})
		}
		for i, n := range rapid.SliceOfN(anyLength, 1, 6).Draw(t, "lengths") {
			h, payload := numbered(i, n)
			room, ok := sender.Reserve(0, n)
			for ; !ok; room, ok = sender.Reserve(0, n) {
				step()
			}
			copy(room, payload)
			sink.lengths = append(sink.lengths, n)
			sender.Commit(0, h)
		}
		for sender.Unfinished() {
			step()
		}
		receiver.Poll(sink)
		require.Equal(t, len(sink.lengths), sink.got)
	})
}
