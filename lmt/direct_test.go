package lmt

import (
	"bytes"
	"math"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/seeded"
)

// memory is a Copier between slices that it has been told of.
type memory struct {
	known  [][]byte
	copied int
	// before, if set, runs once a piece is claimed, and may fail it.
	before func(write bool) error
}

func (m *memory) copy(write bool, local []byte, remote uint64) error {
	if m.before != nil {
		if err := m.before(write); err != nil {
			return err
		}
	}
	for _, b := range m.known {
		if at := remote - Address(b); at < uint64(len(b)) {
			dst, src := local, b[at:][:len(local):len(b)-int(at)]
			if write {
				dst, src = src, dst
			}
			m.copied += copy(dst, src)
			return nil
		}
	}
	return syscall.EFAULT
}

func (m *memory) Read(_ int, dst []byte, remote uint64) error  { return m.copy(false, dst, remote) }
func (m *memory) Write(_ int, remote uint64, src []byte) error { return m.copy(true, src, remote) }

// A pair is a receiver and a sender, each as the other's neighbour.
type pair struct {
	memory
	sender, receiver *Neighbour
}

func newPair(t require.TestingT) *pair {
	p := &pair{}
	movers := newMovers(2, &p.memory)
	p.sender, p.receiver = movers[0].Neighbour(1), movers[1].Neighbour(0)
	p.known = [][]byte{movers[0].nonce[:], movers[1].nonce[:], noise}
	require.True(t, p.sender.Reachable() && p.receiver.Reachable())
	return p
}

func (p *pair) start(t require.TestingT, dst []byte) (pull, push DirectCopy) {
	p.known, p.copied = append(p.known, dst), 0
	pull, ok := p.sender.StartPull(dst, Address(noise))
	require.True(t, ok)
	return pull, p.receiver.StartPush(noise[:len(dst)], Address(dst), pull.Ticket())
}

// Either side may fail at any piece, and the receiver runs on while the sender
// is stopped in the middle of one.
func TestDirectCopyUnderRandomInterleavings(t *testing.T) {
	p, room := newPair(t), make([]byte, len(noise))
	seeded.Check(t, func(t *rapid.T) {
		dst := room[:MinDirect+rapid.IntRange(0, 4).Draw(t, "pieces")*maxPiece+rapid.IntRange(0, maxPiece).Draw(t, "bytes")]
		clear(dst)
		p.known = p.known[:3] // forget the last, shorter dst
		p.sender.reach = reachable
		pull, push := p.start(t, dst)
		failAt, pieces := rapid.IntRange(1, 9).Draw(t, "failing piece"), 0
		p.before = func(write bool) error {
			require.Less(t, pieces, failAt+1, "pieces are claimed after a failure")
			pieces++
			fails := pieces == failAt
			if write {
				for pulls := rapid.IntRange(0, 3).Draw(t, "pulls meanwhile"); pulls > 0 && !fails; pulls-- {
					pull.Pull()
				}
				ended, _ := pull.End()
				require.False(t, ended, "it ended before the sender's write")
			}
			if fails {
				return syscall.EPERM
			}
			return nil
		}
		for ended, whole := false, false; !ended; {
			if rapid.Bool().Draw(t, "push") {
				require.True(t, push.Push())
			} else {
				require.True(t, pull.Pull())
			}
			if ended, whole = pull.End(); ended {
				require.Equal(t, pieces < failAt, whole)
				require.Equal(t, whole, p.sender.Reachable())
				require.True(t, !whole || p.copied == len(dst) && bytes.Equal(dst, noise[:len(dst)]), "each byte moves once")
			}
		}
		require.False(t, push.Push())
	})
}

func TestLateSenderStaysOutOfTheNextMessage(t *testing.T) {
	p := newPair(t)
	p.receiver.state.claims[0].Store((math.MaxUint32 + 1 - 3*maxDirect) << ticketShift) // it wraps on the way
	var late []DirectCopy
	for range 5 {
		pull, push := p.start(t, make([]byte, MinDirect))
		for i := range late {
			require.False(t, late[i].Push())
		}
		for pull.Pull() {
		}
		ended, whole := pull.End()
		require.True(t, ended && whole)
		late = append(late, push)
	}
}

func TestClaimWordsRunOutAndComeBack(t *testing.T) {
	p, dst := newPair(t), make([]byte, MinDirect)
	var pull DirectCopy
	for range maxDirect {
		pull, _ = p.start(t, dst)
	}
	_, ok := p.sender.StartPull(dst, Address(noise))
	require.False(t, ok)
	for pull.Pull() {
	}
	pull.End()
	_, ok = p.sender.StartPull(dst, Address(noise))
	require.True(t, ok)
}

func TestPushRingsTheReceiver(t *testing.T) {
	p := newPair(t)
	_, push := p.start(t, make([]byte, MinDirect))
	p.receiver.bell.Arm()
	require.True(t, push.Push())
	require.Zero(t, p.receiver.bell.Sleepers())
}

func TestAnotherProcessWithTheSamePidIsNeverWrittenTo(t *testing.T) {
	p, dst := newPair(t), make([]byte, MinDirect)
	p.receiver.reach = untried
	p.known[0][0]++ // what lies at the receiver's address is not its nonce
	pull, push := p.start(t, dst)
	push.Push()
	ended, whole := pull.End()
	require.True(t, ended)
	require.False(t, whole)
	require.Equal(t, make([]byte, MinDirect), dst)
}

func TestPiecesFitTheClaimWord(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 1<<46).Draw(t, "size")
		piece := pieceSize(size)
		require.LessOrEqual(t, (size+piece-1)/piece, maxPieces)
	})
}

func TestKernelCopiesBothWays(t *testing.T) {
	kernel, src := Kernel(), noise[:100_000]
	read, written := bytes.Repeat([]byte{0}, len(src)), bytes.Repeat([]byte{0}, len(src))
	if kernel == nil {
		t.Skip("this system has no direct copy")
	}
	err := kernel.Read(os.Getpid(), read, Address(src))
	if os.IsPermission(err) || err == error(syscall.ENOSYS) { //nolint:errorlint // it is a bare errno
		t.Skip("this system refuses direct copy")
	}
	require.NoError(t, err)
	require.NoError(t, kernel.Write(os.Getpid(), Address(written), src))
	require.True(t, bytes.Equal(src, read) && bytes.Equal(src, written))
	require.Error(t, kernel.Read(os.Getpid(), read, 0))
	require.True(t, alive(os.Getpid()))
}
