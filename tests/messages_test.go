package tests

import (
	"encoding/binary"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

func TestAMillionMessagesArriveInOrder(t *testing.T) {
	count := 1_000_000
	if jobtest.Race() {
		count /= 20
	}
	size := func(i int) int {
		if i%1009 == 0 {
			return 10*kib + i%(390*kib)
		}
		return 8 + i*i%(16<<(i%7))
	}
	jobtest.Job{Ranks: 2}.Run(t, func(c *mpi.Comm) error {
		buf := make([]byte, 400*kib)
		for i := range count {
			n := size(i)
			if c.Rank() == 0 {
				binary.LittleEndian.PutUint32(buf, uint32(i))
				binary.LittleEndian.PutUint32(buf[n-4:], uint32(i))
				ok(0, mpi.Send(c, buf[:n], 1, 0))
				continue
			}
			got := ok(mpi.Recv(c, buf, 0, 0)).Count
			if head, tail := binary.LittleEndian.Uint32(buf), binary.LittleEndian.Uint32(buf[n-4:]); got != n || head != uint32(i) || tail != head {
				return fmt.Errorf("message %d of %d bytes has %d, and is numbered %d and %d", i, n, got, head, tail)
			}
		}
		return nil
	})
}

func TestLongMessageMeetsRoomForOne(t *testing.T) {
	eachLMT(t, jobtest.Job{Ranks: 2}, func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			src := make([]int, 50_000)
			src[0], src[1] = 7, 8
			await(c, 1)
			must.NoError(mpi.Send(c, src, 1, 0))
		} else {
			mem := make([]int, 2)
			r := mpi.Irecv(c, mem[:1], 0, 0)
			signal(c, 0)
			must.ErrorIs(mpi.WaitAll(r), mpi.ErrTruncated)
			must.Equal([]int{7, 0}, mem)
		}
		passAround(c, 400_000, 1)
		return nil
	})
}

func TestUnexpectedMessagesTakeLittleMemory(t *testing.T) {
	// An envelope and its place in the index, and nothing like a cell or a page.
	const count, bytesEach = 65_536, 256
	jobtest.Job{Ranks: 2}.Run(t, func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			await(c, 1)
			for i := range count {
				ok(0, mpi.SendValue(c, i, 1, 0))
			}
			signal(c, 1)
			return nil
		}
		before := jobtest.LiveHeap()
		signal(c, 0)
		await(c, 0)
		each := (jobtest.LiveHeap() - before) / count
		fmt.Println(each, "bytes for each message")
		must.LessOrEqual(each, bytesEach)
		for i := range count {
			must.Equal(i, value[int](c, 0, 0))
		}
		return nil
	})
}

func TestEachGoroutineGetsTheMessageThatItProbed(t *testing.T) {
	const rounds = 20
	eachLMT(t, jobtest.Job{Ranks: 2}, func(c *mpi.Comm) error {
		messages := map[int][]byte{8: pattern(8, 1), mib: pattern(mib, 2)}
		var group sync.WaitGroup
		for _, message := range messages {
			group.Go(func() {
				for range rounds {
					if c.Rank() == 0 {
						must.NoError(mpi.Send(c, message, 1, 0))
						continue
					}
					m, status, err := c.Mprobe(0, 0)
					got := make([]byte, ok(status, err).Count)
					must.Equal(status, ok(mpi.Mrecv(m, got)))
					mustMatch(messages[len(got)], got)
				}
			})
		}
		group.Wait()
		return nil
	})
}

func TestFinalizeReportsAnUnmatchedSendToOneself(t *testing.T) {
	result := jobtest.Job{Ranks: 2}.Exec(t, func() {
		c := ok(mpi.Init())
		r := mpi.Issend(c, []int{1}, c.Rank(), 5)
		must.NoError(mpi.Finalize())
		must.ErrorIs(mpi.WaitAll(r), mpi.ErrClosed)
	})
	require.Zero(t, result.Status, result.Stderr)
	require.Regexp(t, `rank 0 .*1 unmatched message.*from rank 0, tag 5`, result.Stderr)
	require.Regexp(t, `rank 1 .*1 unmatched message.*from rank 1, tag 5`, result.Stderr)
}
