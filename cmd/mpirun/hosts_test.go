package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/launch"
)

func TestWhereRanksRun(t *testing.T) {
	t.Parallel()
	for line, want := range map[string]string{
		"-host a:4 -n 1 x : -host b:4 -n 2 y":       "abb",
		"-host a:2 x : -host b -host c y":           "aabc",
		"-host b -n 3 x : -host a,b -n 3 y":         "bbbaba",
		"-n 2 x : -host a:2 -n 1 y : -host b:2 z":   "aaabb",
		"-host a:2 -n 1 x : -host b:3 -n 2 y : z":   "abbab",
		"-host a:2,b:2 -n 1 x : -n 2 y":             "aab",
		"-n 1 x : -host a:2,b:2 y":                  "aabb",
		"-hosts a,b -n 3 x":                         "aba",
		"-hosts a,b:3 -ppn 2 x":                     "aabb",
		"-hosts a,b -N 2 -c 5 x":                    "aabba",
		"-npernode 2 -host a x : -host b,c y":       "aabbcc",
		"-hosts a:4,b:4 -pernode x":                 "ab",
		"-hosts a,b --map-by ppr:2:node x":          "aabb",
		"-hosts a:2,b:2 --map-by slot x":            "aabb",
		"-hosts a:2,b:2 --map-by node -n 3 x":       "aba",
		"-hosts a,b:3,c:2 -bynode -n 8 x":           "abcbcbab",
		"-hosts a,b -ppn 2 -map-by node x : -n 1 y": "abab",
		"-hosts a,b -map-by NODE:OVERSUBSCRIBE x":   "ab",
		"-allocation x":                             "aabbb",
		"-allocation -n 1 x : y":                    "aabbb",
		"-allocation -ppn 1 x":                      "ab",
	} {
		o, err := parseArgs(strings.Fields(line), []string{"LSB_MCPU_HOSTS=a 2 b 3"}, "")
		require.NoError(t, err, line)
		hosts, f := launch.Placement(&o.job)
		require.Nil(t, f, line)
		require.Equal(t, want, strings.Join(hosts, ""), line)
		require.Empty(t, o.warnings, line)
	}
}

func TestTooManyHostsInAllAreRefusedUnexpanded(t *testing.T) {
	// From number 1000 on the names are too long, which only an expansion shows.
	ranges := func(letter string) string { return strings.Repeat(letter, 250) + "[1-600000]" }
	for _, line := range []string{
		"-hosts " + ranges("a") + " -hosts " + ranges("b") + " x",
		"-hosts " + ranges("a") + " x : y : -hosts " + ranges("b") + " z",
	} {
		_, err := parseArgs(strings.Fields(line), nil, "")
		require.ErrorContains(t, err, "ranges have over 1048576 slots")
	}
	_, err := parseArgs(strings.Fields("-H "+ranges("a")+" x"), nil, "")
	require.Regexp(t, `^-H "a+\[1-600000\]": "a+" is not a host`, err.Error())
}

func TestAnUnusedAllocationIsNamed(t *testing.T) {
	t.Parallel()
	here, err := os.Hostname()
	require.NoError(t, err)
	short, _, _ := strings.Cut(here, ".")
	for env, want := range map[string]string{
		"LSB_MCPU_HOSTS=" + here + " 4 elsewhere 4":          "to use the hosts of LSB_MCPU_HOSTS, give -allocation",
		"SLURM_JOB_NODELIST=elsewhere":                       "to use the hosts of SLURM_JOB_NODELIST, give -allocation",
		"PBS_NODEFILE=/no/such":                              `-allocation would use the scheduler's hosts, but PBS_NODEFILE is "/no/such"`,
		"LSB_MCPU_HOSTS=" + here + " 4":                      "",
		"LSB_MCPU_HOSTS=" + short + ".example 4":             "",
		"SLURM_JOB_NODELIST=Node7;SLURMD_NODENAME=Node7":     "",
		"SLURM_JOB_NODELIST=node[7-8];SLURMD_NODENAME=node7": "give -allocation",
	} {
		o, err := parseArgs(strings.Fields("-ppn 3 x"), strings.Split(env, ";"), "")
		require.NoError(t, err, env)
		require.Empty(t, o.job.Hosts, env)
		require.Equal(t, 3, o.job.Size())
		if want == "" {
			require.Empty(t, o.warnings, env)
		} else {
			require.Len(t, o.warnings, 1, env)
			require.Contains(t, o.warnings[0], want)
		}
	}
}

func TestTheManualListsOtherLaunchersFlags(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/mpirun.md")
	require.NoError(t, err)
	for _, f := range foreignFlags {
		for _, name := range f.names {
			require.Regexp(t, "`--?"+name+`\b`, string(manual))
		}
	}
}
