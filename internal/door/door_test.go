package door

import (
	"net"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// silent enters a caller that says nothing, and returns a channel for how long it has been let stay.
func silent(t *testing.T, d *Door) <-chan time.Duration {
	conn, _ := net.Pipe()
	d.Enter(conn)
	entered, stayed := time.Now(), make(chan time.Duration, 1)
	go func() {
		if _, err := conn.Read(make([]byte, 1)); !os.IsTimeout(err) {
			t.Error("the read ended with", err)
		}
		d.Leave(conn)
		stayed <- time.Since(entered)
	}()
	return stayed
}

func TestOnlyTheOldestMakesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := New(2)
		oldest, second, newest := silent(t, d), silent(t, d), silent(t, d)
		require.Equal(t, fairTime, <-oldest)
		require.Equal(t, ProofTime, <-second)
		require.Equal(t, ProofTime, <-newest)
	})
}

func TestHurryAllFreesEveryPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := New(3)
		first, second := silent(t, d), silent(t, d)
		d.HurryAll()
		require.Equal(t, []time.Duration{fairTime, fairTime}, []time.Duration{<-first, <-second})
	})
}

func TestLeavingLiftsTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := New(1)
		conn, peer := net.Pipe()
		d.Enter(conn)
		require.True(t, d.Leave(conn))
		time.AfterFunc(2*ProofTime, func() { _, _ = peer.Write([]byte{0}) })
		_, err := conn.Read(make([]byte, 1))
		require.NoError(t, err)
	})
}

func TestSeveralPortsShareADoorAndLeakNoPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := New(4)
		var ports sync.WaitGroup
		for range 3 {
			ports.Go(func() {
				var stays []<-chan time.Duration
				for range 50 {
					stays = append(stays, silent(t, d))
				}
				for _, stayed := range stays {
					if took := <-stayed; took < fairTime {
						t.Error("a caller had only", took)
					}
				}
			})
		}
		ports.Wait()
		require.Empty(t, d.callers)
		require.Empty(t, d.places)
	})
}
