package diag

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// receiving returns reports in which rank i receives from any of from[i].
func receiving(from ...[]int) (s WaitReports) {
	for rank, peers := range from {
		s = append(s, Report{Rank: rank})
		if peers != nil {
			s[rank].Waits = []Wait{{ID: 1, Ops: []Op{{Kind: Receive, Peers: RanksOf(peers...)}}}}
		}
	}
	return s
}

func TestDeadlocked(t *testing.T) {
	pair := func() WaitReports { return receiving([]int{1}, []int{0}, nil) }
	same := pair()
	require.True(t, same.NeedsConfirming())
	same.Confirm(pair())
	require.True(t, same.Deadlocked())
	for name, change := range map[string]func(r *Report){
		"a new wait":        func(r *Report) { r.Waits[0].ID++ },
		"a message moved":   func(r *Report) { r.Moves++ },
		"a busy goroutine":  func(r *Report) { r.Busy = true },
		"a context":         func(r *Report) { r.Waits[0].MayEnd = true },
		"only a collective": func(r *Report) { r.Waits[0].Background = true },
		"a transfer":        func(r *Report) { r.Waits[0].Ops[0].Moving = true },
		"a free sender":     func(r *Report) { r.Waits[0].Ops[0].Peers = RanksOf(0, 1, 2) },
	} {
		now := pair()
		change(&now[1])
		now.Confirm(pair())
		require.False(t, now.Deadlocked(), name)
		require.Equal(t, name == "a busy goroutine", strings.Contains(now.Text(), "deadlock"), name)
	}
}

func TestCycleLeavesOutThoseWhoOnlyWaitForIt(t *testing.T) {
	require.Equal(t, "deadlock: rank 1 waits for rank 2, which waits for rank 1", receiving([]int{1}, []int{2}, []int{1}).deadlock())
	require.Equal(t, "deadlock: rank 1 waits for itself", receiving(nil, []int{1}).deadlock())
	require.Empty(t, receiving([]int{1}, []int{2}, nil).deadlock())
}

// Whatever a rank sends, the launcher must not crash, and the trace must be JSON.
func FuzzNotes(f *testing.F) {
	report, err := json.Marshal(receiving([]int{0, 7})[0])
	require.NoError(f, err)
	f.Add(report)
	f.Add([]byte(`{"Waits":[{"Ops":[{"Kind":2,"Peers":[[-5,-5]]},{"Kind":3,"Peers":[[9,2]]}]}]}`))
	for kind := range eventKinds + 1 {
		batch := (&Event{Kind: kind, Call: "a\"\xff", Peer: -3}).Append(nil)
		f.Add(slices.Concat(batch, batch[:4]))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var file bytes.Buffer
		trace := NewTrace(&file, 1)
		_ = trace.Add(0, data)
		require.NoError(t, trace.Close())
		require.True(t, json.Valid(file.Bytes()))
		if s := receiving(nil, []int{0}); json.Unmarshal(data, &s[0]) == nil {
			require.Contains(t, s.Text(), "rank")
		}
	})
}

func TestOnlyAnIdleLinkIsPassive(t *testing.T) {
	for function, want := range map[string]bool{
		"acceptAll": false, "monitor": false, "runWatcher": false,
		"acceptAll.func1": true, "dial": true, "tryOnce": true,
	} {
		require.Equal(t, want, mayAct("goroutine 7 [IO wait]:\n"+tcpLink+function+"(0x1)\n\tlink.go:1"), function)
	}
}
