package pmi

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func TestParseTakesWordsInAnyOrder(t *testing.T) {
	m, err := parse("cmd=get_result  value=a=b msg=not found rc=-1 ")
	require.NoError(t, err)
	require.Equal(t, "get_result", m.cmd())
	require.Equal(t, "a=b", m.get("value"))
	require.True(t, m.failed())

	for _, line := range []string{"", "cmd", "cmd=", " cmd=init", "rc=0 cmd=init", "mcmd=spawn"} {
		_, err := parse(line)
		require.ErrorIs(t, err, errMalformed, line)
	}
}

func TestMapping(t *testing.T) {
	for pattern, want := range map[string][]int{
		"(vector,(0,1,1))":                   {0, 0, 0, 0},
		"(vector,(0,1,9))":                   {0, 0, 0, 0},
		"(vector,(0,2,1))":                   {0, 1, 0, 1, 0},
		"(vector,(0,2,2),(2,1,1))":           {0, 0, 1, 1, 2, 0, 0},
		"(vector,(0,2147483647,2147483647))": {0, 0},
	} {
		got, err := parseMapping(pattern, len(want))
		require.NoError(t, err)
		require.Equal(t, want, got, pattern)
	}
	for _, pattern := range []string{"(vector)", "(vector,())", "(vector,(0,0,1))", "(vector,(0,1,0))", "(vector,(-1,1,1))", "(vector,(0,1))"} {
		_, err := parseMapping(pattern, 2)
		require.ErrorContains(t, err, "malformed", pattern)
	}
}

func FuzzMapping(f *testing.F) {
	f.Add("(vector,(0,2,2),(2,1,1))", uint8(7))
	f.Fuzz(func(t *testing.T, pattern string, size uint8) {
		if hosts, err := parseMapping(pattern, int(size)); err == nil {
			require.Len(t, hosts, int(size))
		}
	})
}

func requireOneLine(t *testing.T, text string) {
	t.Helper()
	require.True(t, utf8.ValidString(text), "%q", text)
	require.False(t, strings.ContainsFunc(text, unicode.IsControl), "%q", text)
}

// Any reason crosses the wire as one word of a line that fits.
func FuzzReason(f *testing.F) {
	f.Add("failed: 100% of a=b\nand \x1b[2J\xff more %41")
	f.Add(strings.Repeat("é", maxLine))
	f.Fuzz(func(t *testing.T, text string) {
		reason := oneLine(text)
		requireOneLine(t, reason)
		m, err := newDecoder(strings.NewReader("cmd=abort exitcode=255 reason=" + escape(reason) + "\n")).next()
		require.NoError(t, err)
		require.Equal(t, reason, unescape(m.get("reason")))
	})
}

// Whatever a rank writes, the server answers in PMI-1, or stops with one line.
func FuzzServer(f *testing.F) {
	const hello = "cmd=init pmi_version=1 pmi_subversion=1\n"
	f.Add(hello + "cmd=get_maxes\ncmd=put key=k value=v\ncmd=barrier_in\ncmd=get key=k\ncmd=finalize\n")
	f.Add(hello + "cmd=abort exitcode=7 reason=a%20b%0A%\n")
	f.Add(hello + "cmd=\x00\xff\n")
	f.Add(strings.Repeat("x", 2*maxLine))
	f.Fuzz(func(t *testing.T, input string) {
		var replies bytes.Buffer
		err := NewServer("job", []int{0}, func() {}).Serve(0, struct {
			io.Reader
			io.Writer
		}{strings.NewReader(input), &replies})
		if err != nil {
			requireOneLine(t, err.Error())
		}
		for d := newDecoder(&replies); ; {
			if _, err := d.next(); err != nil {
				require.ErrorIs(t, err, io.EOF)
				return
			}
		}
	})
}
