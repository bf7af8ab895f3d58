package launch

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/seeded"
)

type buffer struct{ bytes.Buffer }

func (*buffer) Close() error { return nil }

// However the ranks' writes are cut and interleaved, each one's lines come out
// whole, tagged and in order.
func TestLinesStayWhole(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var out buffer
		s := &sink{w: &out}
		pumps := []*pump{{to: s, tag: "0"}, {to: s, tag: "1"}, {to: s, tag: "2"}}
		written := make([]string, len(pumps))
		for range rapid.IntRange(0, 40).Draw(t, "writes") {
			i := rapid.IntRange(0, len(pumps)-1).Draw(t, "rank")
			text := rapid.StringOf(rapid.RuneFrom([]rune("ab\n"))).Draw(t, "text")
			pumps[i].take([]byte(text))
			written[i] += text
		}
		for _, p := range pumps {
			p.flush()
		}
		got := make([][]string, len(pumps))
		for line := range strings.Lines(out.String()) {
			got[line[0]-'0'] = append(got[line[0]-'0'], strings.TrimSuffix(line[1:], "\n"))
		}
		for i := range pumps {
			var want []string
			for line := range strings.Lines(written[i]) {
				want = append(want, strings.TrimSuffix(line, "\n"))
			}
			require.Equal(t, want, got[i])
		}
	})
}

func TestLongestLineIsHeldAndLongerIsNot(t *testing.T) {
	var out buffer
	p := &pump{to: &sink{w: &out}}
	p.take(make([]byte, maxLine))
	require.Zero(t, out.Len())
	const pieces = 100
	for range pieces {
		p.take(make([]byte, pipeBuffer))
		require.Less(t, cap(p.pending), 2*maxLine)
	}
	p.flush()
	require.Equal(t, maxLine+pieces*pipeBuffer, out.Len())
}

func TestPromptIsShownAndNotMixed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out buffer
		s := &sink{w: &out, prompt: true}
		a, b := &pump{to: s, tag: "[0] "}, &pump{to: s, tag: "[1] "}
		for _, text := range []string{"n? ", "ok\nm? "} {
			a.take([]byte(text))
			time.Sleep(promptTime)
			synctest.Wait()
		}
		b.take([]byte("hello\n"))
		require.Equal(t, "[0] n? ok\n[0] m? \n[1] hello\n", out.String())
	})
}

func TestRedrawnLineShowsAndOthersStayWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out buffer
		s := &sink{w: &out}
		bar, other := &pump{to: s}, &pump{to: s}
		for _, step := range []struct {
			from        *pump
			text, shown string
		}{
			{other, "one ", ""},
			{bar, "0%", ""},
			{bar, "\r10%", "0%\r10%"},
			{bar, ".", "."},
			{other, "line\n", "\none line\n"},
			{bar, "\r20%\r", "\r20%\r"},
			{other, "two\n", "\ntwo\n"},
			{bar, "\nplain ", ""},
			{bar, "again\n", "plain again\n"},
		} {
			step.from.take([]byte(step.text))
			time.Sleep(promptTime)
			synctest.Wait()
			require.Equal(t, step.shown, string(out.Next(out.Len())), "after %q", step.text)
		}
		for range 3 { // a bar that never pauses shows too
			bar.take([]byte("\rx"))
			time.Sleep(promptTime * 2 / 5)
		}
		synctest.Wait()
		require.Equal(t, "\rx\rx\rx", out.String())
	})
}

func TestLastWordsAreRepeatedOnlyWhenBuried(t *testing.T) {
	s := &sink{w: &buffer{}}
	failed, other := &pump{to: s, remember: true}, &pump{to: s, remember: true}
	failed.take([]byte(strings.Repeat("x", lastWordsBytes) + "\nout of\nmemory\n"))
	for i := range buriedLines {
		require.Nil(t, failed.lastWords(false))
		other.take(fmt.Appendln(nil, i))
	}
	require.Equal(t, []string{"out of", "memory"}, failed.lastWords(false))
}
