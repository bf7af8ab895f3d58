package hostfile

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var rangesAndNames = map[string]string{
	"n[01-04,07]":                  "n01 n02 n03 n04 n07",
	"n[8-11]":                      "n8 n9 n10 n11",
	"n[098-100,7]":                 "n098 n099 n100 n7",
	"r[1-2]n[0-1].ib":              "r1n0.ib r1n1.ib r2n0.ib r2n1.ib",
	"10.0.0.[9-10]":                "10.0.0.9 10.0.0.10",
	"ann@n[5]":                     "ann@n5",
	"n[9223372036854775807]":       "n9223372036854775807",
	"a,GPU[1,3],[::1],b[1-2]-x,c,": "a gpu1 gpu3 ::1 b1-x b2-x c",
}

func names(l List) string {
	var all []string
	for _, h := range l {
		all = append(all, h.Name)
	}
	return strings.Join(all, " ")
}

func TestRanges(t *testing.T) {
	for text, want := range rangesAndNames {
		l, err := parseList(text)
		require.NoError(t, err, text)
		require.Equal(t, want, names(l))
	}
	l, err := parse([]byte("n[1-2,4]:2\nn[2-3] slots=3 user=ann\nn[1-2] 1\n"), 1)
	require.NoError(t, err)
	require.Equal(t, "n1 slots=3\nn2 slots=3\nn4 slots=2\nann@n2 slots=3\nann@n3 slots=3\n", show(l))
}

var wrongRanges = map[string]string{
	"n[1-4": "brackets do not match", "n1-4]": "brackets do not match", "n]1[2]": "brackets do not match", "n[[1]]": `"[1"`,
	"n[]": `""`, "n[1,]": `""`, "n[4-1]": `"4-1"`, "n[1-]": `"1-"`, "n[-1]": `"-1"`, "n[1-2-3]": `"1-2-3"`, "n[a-c]": `"a-c"`,
	"n[+1]": `"+1"`, "n[1-99999999999999999999]": "neither a number", "-n[1-999999]": "not a host", "n[1-999999];": "not a host",
	"n" + strings.Repeat("[1]", 17): "too many brackets",
	"n[0-1048576]":                  "over 1048576 hosts",
	"n[0-9223372036854775807]":      "over 1048576 hosts",
	"r[1-1024]n[1-1025]":            "over 1048576 hosts",
	"n[1-1000000,1-1000000]":        "over 1048576 hosts",
	"n[1-1000000]:2":                "over 1048576 slots",
	"n[1-1000000],m[1-1000000]":     "over 1048576 slots",
	"n[1-1000000],m[2-1]":           `"2-1"`,
}

func TestAWrongRangeIsRefusedUnexpanded(t *testing.T) {
	for text, want := range wrongRanges {
		var err error
		allocations := testing.AllocsPerRun(1, func() { _, err = parseList(text) })
		require.ErrorContains(t, err, want, text)
		require.Less(t, allocations, 1000.0, text) // each name would take one at least
	}
}

// A pattern has as many names as it says, and each is its text with a number of the range in place of each pair of brackets.
func FuzzPattern(f *testing.F) {
	for _, examples := range []map[string]string{rangesAndNames, wrongRanges} {
		for text := range examples {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := parsePattern(text)
		if err != nil {
			require.NotContains(t, err.Error(), "\n")
			return
		}
		require.True(t, 1 <= p.size && p.size <= MaxRanks, p.size)
		if p.size > 1000 {
			return // too slow to be worth a run
		}
		all := slices.Collect(p.names())
		require.Len(t, all, p.size)
		var outside []byte
		inside := false
		for _, c := range []byte(text) {
			if !inside && c != '[' {
				outside = append(outside, c)
			}
			inside = c == '[' || inside && c != ']'
		}
		withoutDigits := strings.NewReplacer("0", "", "1", "", "2", "", "3", "", "4", "", "5", "", "6", "", "7", "", "8", "", "9", "").Replace
		for _, name := range all {
			require.Equal(t, withoutDigits(string(outside)), withoutDigits(name))
			require.GreaterOrEqual(t, len(name), len(outside)+len(p.groups))
		}
	})
}
