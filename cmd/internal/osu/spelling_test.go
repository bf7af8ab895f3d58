package osu

import (
	"flag"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSpellingsOfTheSameOptions(t *testing.T) {
	parse := func(b Benchmark, args string) *options {
		o, err := b.parse(strings.Fields(args), 2, io.Discard)
		require.NoError(t, err, args)
		return o
	}
	for _, c := range []struct {
		b         Benchmark
		plain     string
		spellings []string
	}{
		{Latency, "-m 8:16", []string{"-m8:16", "-m=8:16", "--m 8:16", "--m=8:16", "--message-size 8:16", "--message-size=8:16", "--mes 8:16", "-m8:16 --"}},
		{Latency, "-i 5 -x 0 -D vect:4:2", []string{"-i5 -x0 -Dvect:4:2", "--iterations 5 --warmup=0 --ddt vect:4:2", "--it=5 --wa 0 --d=vect:4:2"}},
		{Latency, "", []string{"-c=false", "--c=false", "-c --validation=false"}},
		{Allreduce, "-f -c -m 64", []string{"-fcm64", "-cfm 64", "-fc -m64", "--full --validation --message-size 64", "--f --c --m 64"}},
		{Bandwidth, "-W 3", []string{"-W3", "--window-size 3", "--wind=3"}},
		{PutLatency, "-w create", []string{"-wcreate", "--w create", "--win-options create"}},
	} {
		for _, spelling := range c.spellings {
			require.Equal(t, parse(c.b, c.plain), parse(c.b, spelling), spelling)
		}
	}
}

func TestSpellingsOfHelp(t *testing.T) {
	for _, arg := range []string{"-h", "--h", "-help", "--help", "--he", "-ch"} {
		var help strings.Builder
		_, err := Latency.parse([]string{arg}, 2, &help)
		require.ErrorIs(t, err, flag.ErrHelp, arg)
		require.Contains(t, help.String(), "-m, --message-size")
		require.NotContains(t, help.String(), "--window-size")
	}
}

func TestBadSpellings(t *testing.T) {
	for args, want := range map[string]string{
		"--win 3":         "--win could be --win-options or --window-size",
		"--window-size 3": "not defined: -W",
		"--sizes 8":       "not defined: --sizes",
		"-cq":             "not defined: -cq",
		"-cm":             "needs an argument: -m",
		"--message-size":  "needs an argument: -m",
		"-i -m8":          `"-m8" is not a whole number`,
		"-m8 9 -i1":       `unexpected argument "9"`,
		"-- -m8":          `unexpected argument "-m8"`,
		"-":               `unexpected argument "-"`,
		"--=8":            "bad flag syntax",
	} {
		_, err := Latency.parse(strings.Fields(args), 2, io.Discard)
		require.ErrorContains(t, err, want, args)
	}
}
