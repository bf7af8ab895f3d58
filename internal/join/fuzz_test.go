package join

import (
	"bytes"
	"context"
	"encoding/gob"
	"io"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// A script is a node that says what it was given, whatever it hears, and then hangs up.
type script struct {
	io.Reader
	heard bytes.Buffer
	once  sync.Once
}

func (s *script) Write(p []byte) (int, error) { return s.heard.Write(p) }
func (*script) Close() error                  { return nil }
func (*script) CloseWrite() error             { return nil }
func (*script) SetDeadline(time.Time) error   { return nil }
func (*script) Peer() string                  { return "there" }

// Read lets the meeting act on all that came before the end.
func (s *script) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil {
		time.Sleep(time.Millisecond)
	}
	return n, err
}

func (s *script) Listen(_ context.Context, admit func(Conn), _ func(string, error)) error {
	go admit(s)
	return nil
}

func (s *script) Call(ctx context.Context) (conn Conn, err error) {
	if s.once.Do(func() { conn = s }); conn == nil {
		<-ctx.Done()
		err = ctx.Err()
	}
	return conn, err
}

func encode(t testing.TB, messages ...Message) []byte {
	register()
	var b bytes.Buffer
	out := gob.NewEncoder(&b)
	for _, m := range messages {
		require.NoError(t, out.Encode(&m))
	}
	return b.Bytes()
}

// The job of these tests has rank 0 on node 0, and ranks 1 and 2 on node 1.
var (
	twoNodes = [2]Node{{Nodes: 2, Ranks: 1, Grace: Grace{Given: true}}, {Number: 1, Nodes: 2, Ranks: 2}}
	openings = [2][]Message{
		{hello{protocol, twoNodes[1]}, ready{}},
		{welcome{Job{Nodes: 2, NodeOf: []int{0, 1, 1}, Grace: Grace{Given: true}}}, ready{}},
	}
)

// hearOut has a node meet one that says data, and returns all that it makes of that.
func hearOut(t *testing.T, node int, data []byte) (job Job, heard []Message) {
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(time.Minute) // so that its goroutines end
		m := Meeting{Network: &script{Reader: bytes.NewReader(data)}, Self: twoNodes[node], Timeout: time.Minute, Warn: func(string) {}}
		g, cause := m.Meet(t.Context())
		if cause == nil {
			cause = g.AwaitOthers(t.Context())
		}
		if cause == nil {
			cause = g.Start(t.Context())
		}
		if cause != nil {
			heard = []Message{Lost{*cause}}
			return
		}
		defer g.Close()
		for lost := false; !lost; {
			_, m := g.Receive()
			heard = append(heard, m)
			_, lost = m.(Lost)
		}
		job = g.Job
	})
	return job, heard
}

var (
	fitting = [2][]Message{
		{
			Waiting, Keys{map[string]string{"k": "\xff"}}, Verdict{Cause{3, "x"}, 2, 1}, Signal{15, true}, Failed{[]int{2}},
			Severed{1, 0, "x"}, Absent{1, 2, "x"}, Note{1, "trace", []byte{0}}, RanksOver, Done{true, []string{"x"}},
		},
		{Abandon, AskReports{1}, Signal{Number: 10}, Verdict{Cause{1, "x"}, NoRank, 0}, RanksOver, Result{}},
	}
	misfits = [2][]Message{
		{
			Event(0), Event(99), Verdict{Cause{0, "x"}, 1, 0}, Verdict{Cause{1, "x"}, 3, 0}, Signal{0, true}, Signal{Number: 10},
			Failed{[]int{-1}}, Severed{1, 3, ""}, AskReports{}, Absent{Rank: 0}, Note{Rank: 0}, Note{Rank: 3}, Result{}, ready{}, refusal{},
		},
		{Note{Rank: 0}, Done{}, Result{Cause{256, "x"}}, ping{}},
	}
)

func TestOnlyWhatFitsIsDelivered(t *testing.T) {
	for node, opening := range openings {
		_, heard := hearOut(t, node, encode(t, append(opening, fitting[node]...)...))
		require.Equal(t, fitting[node], heard[:len(heard)-1])
		require.Contains(t, heard[len(heard)-1].(Lost).Cause.Message, "its mpirun has gone")

		for _, m := range misfits[node] {
			_, heard := hearOut(t, node, encode(t, append(opening, m, Abandon)...))
			require.Len(t, heard, 1, "%#v", m)
			require.Contains(t, heard[0].(Lost).Cause.Message, "out of place")
		}
	}
}

// Whatever a node says, the other comes to an end with a status, and is handed no rank that the job lacks.
func FuzzProtocol(f *testing.F) {
	for node, opening := range openings {
		for _, rest := range [][]Message{fitting[node], misfits[node], {refusal{Cause{2, "x"}}}} {
			f.Add(node == 0, encode(f, append(opening, rest...)...))
		}
		f.Add(node == 0, encode(f, opening[0], ping{}, giveUp{After: time.Second}))
	}
	f.Fuzz(func(t *testing.T, atZero bool, data []byte) {
		node := 1
		if atZero {
			node = 0
		}
		job, heard := hearOut(t, node, data)
		for _, m := range heard {
			var ranks []int
			switch m := m.(type) {
			case Lost:
				require.InDelta(t, 128, m.Cause.Status, 127)
			case Verdict:
				if m.Rank != NoRank {
					ranks = []int{m.Rank}
				}
			case Failed:
				ranks = m.Ranks
			case Severed:
				ranks = []int{m.Rank, m.Peer}
			case Note:
				require.Equal(t, 1, job.NodeOf[m.Rank])
			case Absent:
				require.Equal(t, 1, job.NodeOf[m.Rank])
			}
			for _, rank := range ranks {
				require.Less(t, uint(rank), uint(len(job.NodeOf)))
			}
		}
	})
}

func TestNodesOfOtherVersionsAreRefused(t *testing.T) {
	_, heard := hearOut(t, 0, encode(t, hello{protocol + 1, twoNodes[1]}))
	require.Equal(t, statusUsage, heard[0].(Lost).Cause.Status)
	require.Regexp(t, `disagree on the version: node 0 .*protocol \d+\), and node 1 .*protocol \d+\)`, heard[0].(Lost).Cause.Message)

	g := gathering{Meeting: &Meeting{Self: Node{Nodes: 2, Version: "v1.0.0"}}, group: &Group{}}
	for version, agrees := range map[string]bool{"v1.0.0": true, "": true, "v1.1.0": false} {
		other := caller{&link{node: Node{Number: 1, Nodes: 2, Ranks: 1, Version: version}}, protocol}
		require.Equal(t, agrees, g.disagreement(other) == nil, version)
	}
}

// A slow clock and a fast one are found to within the quickest trips, and one that may be right is left alone.
func TestClockEstimate(t *testing.T) {
	for ahead, want := range map[int64]time.Duration{5000: 5005, -5000: -4995, 8: 0} {
		b := newBounds()
		for i, trip := range [][2]int64{{900, 10}, {20, 700}, {300, 300}} {
			sent := int64(i) * 10000
			b.narrow(sent, sent+trip[0]+ahead, sent+trip[0]+trip[1])
		}
		require.Equal(t, want, b.estimate())
	}
}

// Node 0 hears of a clock that is an hour ahead, and what it answers is played to a node.
func TestANodeIsToldItsClockForATrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		messages := []Message{hello{protocol, twoNodes[1]}}
		for range clockRounds {
			messages = append(messages, pong{time.Now().Add(time.Hour).UnixNano()})
		}
		other := &script{Reader: bytes.NewReader(encode(t, messages...))}
		for node, want := range []time.Duration{0, time.Hour} {
			m := Meeting{Network: other, Self: twoNodes[node], Job: Job{Trace: true}}
			g, cause := m.Meet(t.Context())
			require.Nil(t, cause)
			require.Equal(t, want, g.ClockAhead)
			g.Close()
			synctest.Wait()
			other = &script{Reader: &other.heard}
		}
	})
}
