package tcp

import (
	"bytes"
	"io"
	"net"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/internal/netif"
	"github.com/nempi/nempi/nemesis"
)

// An inbox joins the payloads that it gets, by the kind of their packets.
type inbox struct {
	got    map[uint8][]byte
	places []byte // if set, where runs go
	placed int    // bytes that came that way
}

func (in *inbox) Deliver(_ int, h *nemesis.Header, payload []byte) bool {
	if in.got == nil {
		in.got = map[uint8][]byte{}
	}
	if at := len(in.got[h.Kind]); at < len(in.places) && len(payload) > 0 && &payload[0] == &in.places[at] {
		in.placed += len(payload)
	}
	in.got[h.Kind] = append(in.got[h.Kind], payload...)
	return true
}

func (in *inbox) Place(_ int, h nemesis.Header, n int) []byte {
	if in.places == nil {
		return nil
	}
	return in.places[len(in.got[h.Kind]):][:n]
}

// await polls until done, and sleeps whenever the link lets it.
func await(l *Link, in *inbox, done func() bool) {
	for !done() {
		nap := l.bell.Arm()
		if l.Poll(in) {
			l.bell.Disarm(nap)
		} else {
			l.bell.Sleep(nap)
		}
	}
}

func put(l *Link, to int, text string) bool {
	room, ok := l.Reserve(to, len(text))
	if ok {
		copy(room, text)
		l.Commit(to, nemesis.Header{})
	}
	return ok
}

// greet has ranks 0 and 1 send to each other, the second only once it has heard
// unless both are to dial.
func (j *testJob) greet(t *testing.T, bothDial bool) {
	var ranks sync.WaitGroup
	for rank, l := range j.links[:2] {
		ranks.Go(func() {
			var in inbox
			heard := func() bool { return string(in.got[0]) == "hello" }
			if rank == 1 && !bothDial {
				await(l, &in, heard)
			}
			put(l, 1-rank, "hello")
			await(l, &in, func() bool { return heard() && !l.Unfinished() })
		})
	}
	ranks.Wait()
	require.Empty(t, j.losses)
	require.Len(t, j.links[0].establishedSockets(), 1)
	require.Len(t, j.links[1].establishedSockets(), 1)
}

func TestAPairThatRacesGetsOneConnection(t *testing.T) {
	bothWays(t, func(t *testing.T, settings job.Settings) {
		rounds := 100
		if settings.Encrypt {
			rounds = 20 // its handshakes take ten times as long
		}
		for range rounds {
			j := newJob(t, 2, settings)
			j.greet(t, true)
			j.links[0].Stop()
			j.links[1].Stop()
		}
	})
}

func TestIPv6(t *testing.T) {
	settings := job.Settings{Interface: "::1/128"}
	probe, err := Listen(&job.Place{Settings: settings})
	if err != nil {
		t.Skip(err)
	}
	probe.Close()
	j := newJob(t, 2, settings)
	j.greet(t, false)
	require.Equal(t, netip.IPv6Loopback(), j.links[0].open[0].address.Addr())
}

func dialTo(t *testing.T, card string) net.Conn {
	conn, err := net.Dial("tcp", card)
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestJunkIsDropped(t *testing.T) {
	bothWays(t, func(t *testing.T, settings job.Settings) {
		j := newJob(t, 2, settings)
		for _, junk := range []string{strings.Repeat("GET / HTTP/1.1\r\n", 9), greeting + strings.Repeat("\x00", 99)} {
			conn := dialTo(t, j.cards[1])
			_, err := io.WriteString(conn, junk)
			require.NoError(t, err)
			reply, _ := io.ReadAll(conn) // it ends with a hang-up or a reset
			require.LessOrEqual(t, len(reply), nonceBytes+32)
		}
		j.greet(t, false)
	})
}

func TestSilentStrangersLockNobodyOut(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, settings job.Settings) {
		t.Parallel()
		j := newJob(t, 2, settings)
		first := dialTo(t, j.cards[1])
		for range 2 * maxCallers {
			dialTo(t, j.cards[1])
		}
		j.greet(t, false)
		_, err := first.Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
	})
}

func TestACallerThatTheCipherHasProvenMakesWayForNobody(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2, job.Settings{Encrypt: true})
	file, err := dialTo(t, j.cards[1]).(*net.TCPConn).File()
	require.NoError(t, err)
	defer closeWhen(t.Context(), file)()
	slow := j.links[0].newCall(file, true)
	proof, err := j.links[0].challenge(slow, 1)
	require.NoError(t, err)

	first := dialTo(t, j.cards[1])
	for range maxCallers {
		dialTo(t, j.cards[1])
	}
	_, err = first.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	verdict, err := slow.exchange(proof, 1)
	require.NoError(t, err)
	require.Equal(t, []byte{keep}, verdict)
}

func TestARankOfAnotherJobIsRefused(t *testing.T) {
	bothWays(t, func(t *testing.T, settings job.Settings) {
		j := newJob(t, 2, settings)
		t.Run("other", func(t *testing.T) {
			other := newJob(t, 2, settings)
			j.cards[1] = other.cards[1]
			j.links[0].Connect(1)
			require.ErrorIs(t, <-j.losses, errStranger)
			require.Empty(t, other.links[1].establishedSockets())
		})
	})
}

func TestWrongAddressesDoNotHideTheRightOne(t *testing.T) {
	bothWays(t, func(t *testing.T, settings job.Settings) {
		j := newJob(t, 3, settings)
		silent, err := Listen(&job.Place{})
		require.NoError(t, err)
		defer silent.Close()
		j.cards[1] = strings.Join([]string{silent.Card(), j.cards[0], j.cards[2], j.cards[1]}, ",")
		j.greet(t, false)
		require.Empty(t, j.links[2].establishedSockets())
	})
}

func TestADeathIsNoticedWithoutAPoll(t *testing.T) {
	t.Parallel()
	bothWays(t, func(t *testing.T, settings job.Settings) {
		t.Parallel()
		j := newJob(t, 2, settings)
		j.greet(t, false)
		j.links[1].Stop()
		loss := <-j.losses
		require.ErrorContains(t, loss, "lost its connection to rank 1 at "+j.cards[1])
		require.True(t, Died(loss))
	})
}

func TestADeathBeforeTheFirstCallIsNoticed(t *testing.T) {
	bothWays(t, func(t *testing.T, settings job.Settings) {
		j := newJob(t, 2, settings)
		j.links[1].Stop()
		j.links[0].Connect(1)
		loss := <-j.losses
		require.ErrorContains(t, loss, "cannot reach rank 1: at "+j.cards[1])
		require.True(t, Died(loss))
	})
}

func TestOneRefusalDoesNotHideTheAdvice(t *testing.T) {
	bothWays(t, func(t *testing.T, settings job.Settings) {
		j := newJob(t, 3, settings)
		j.links[1].Stop()
		j.cards[1] += "," + j.cards[2]
		j.links[0].Connect(1)
		require.ErrorContains(t, <-j.losses, "check the firewall")
	})
}

func TestASyncIsAnsweredBehindAnyBacklog(t *testing.T) {
	bothWays(t, func(t *testing.T, settings job.Settings) {
		j := newJob(t, 2, settings)
		j.greet(t, false)
		// Rank 1 stays away while grants pile up behind a piece that is half written.
		l, c := j.links[0], j.links[0].conn(1)
		piece := make([]byte, maxPiece)
		for c.owed == 0 {
			l.Stream(1, nemesis.Header{}, piece)
		}
		for len(c.out) < 4*maxUnwritten {
			l.Throttle(l.throttle ^ 1)
		}
		j.links[1].Sync()
		await(l, &inbox{}, func() bool { return c.broken || c.heardPing })
		require.False(t, c.broken)
		require.Error(t, l.obey(c, frame{kind: framePing}), "a second one")
	})
}

func TestRunsArriveInPlaceAndPacketsPassThem(t *testing.T) {
	bothWays(t, func(t *testing.T, settings job.Settings) {
		const runKind = 7
		j, run := newJob(t, 2, settings), bytes.Repeat([]byte("0123456789a"), 1<<20)
		var sending sync.WaitGroup
		sending.Go(func() {
			l, at, passed := j.links[0], 0, false
			await(l, &inbox{}, func() bool {
				for n := 1; n > 0 && at < len(run); at += n {
					n = l.Stream(1, nemesis.Header{Kind: runKind}, run[at:])
					passed = passed || put(l, 1, "small")
				}
				return at == len(run) && !l.Unfinished()
			})
		})
		in := inbox{places: make([]byte, len(run))}
		await(j.links[1], &in, func() bool { return string(in.got[0]) == "small" })
		require.Less(t, len(in.got[runKind]), 2*maxPiece)
		await(j.links[1], &in, func() bool { return len(in.got[runKind]) == len(run) })
		sending.Wait()
		require.True(t, bytes.Equal(run, in.got[runKind]))
		require.Greater(t, in.placed, len(run)/2)
	})
}

func TestAStreamIsBatchedAndBoundedByCredit(t *testing.T) {
	bothWays(t, func(t *testing.T, settings job.Settings) {
		j := newJob(t, 2, settings)
		j.greet(t, false)
		l := j.links[0]
		l.Flush()
		for range promptWrites {
			require.True(t, put(l, 1, "x"))
			require.False(t, l.Unfinished())
		}
		require.True(t, put(l, 1, "x"))
		require.True(t, l.Unfinished())
		sent := 0
		for ; put(l, 1, "x"); sent++ {
			l.Flush()
		}
		require.LessOrEqual(t, uint64(sent)*cost(1), uint64(allWindows))
	})
}

func TestAddressesAreChosenAndOrdered(t *testing.T) {
	var locals []netif.Address
	for _, entry := range []string{"lo 127.0.0.1/8", "docker0 172.17.0.1/16", "eth0 10.0.0.1/24", "eth0 fe80::1/64", "eth0 fd00::1/64"} {
		name, prefix, _ := strings.Cut(entry, " ")
		locals = append(locals, netif.Address{Interface: name, Prefix: netip.MustParsePrefix(prefix)})
	}
	for iface, want := range map[string][]string{
		"": {"172.17.0.1", "10.0.0.1", "fd00::1"}, "eth0": {"10.0.0.1", "fd00::1"}, "10.0.0.0/8": {"10.0.0.1"}, "lo": {"127.0.0.1"},
	} {
		got, err := advertised(locals, iface)
		require.NoError(t, err)
		require.Len(t, got, len(want))
		for i := range got {
			require.Equal(t, want[i], got[i].String())
		}
	}
	_, err := advertised(locals, "ib0")
	require.ErrorContains(t, err, "lo (127.0.0.1/8), docker0 (172.17.0.1/16), eth0 (10.0.0.1/24)")

	got, err := candidates("172.17.0.1:1,192.168.0.2:2,10.0.0.2:3", locals)
	require.NoError(t, err)
	require.Equal(t, []uint16{3, 2, 1}, []uint16{got[0].Port(), got[1].Port(), got[2].Port()})
}
