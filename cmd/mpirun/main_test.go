package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/pmi"
	"github.com/nempi/nempi/tests/jobtest"
)

// noRaceSleep keeps the race detector from holding up each exit for a second.
const noRaceSleep = "atexit_sleep_ms=0"

func TestMain(m *testing.M) {
	jobtest.Overlap()
	testscript.Main(m, map[string]func(){"mpirun": main, "rank": rankMain})
}

func TestScripts(t *testing.T) {
	jobtest.SkipIfShort(t)
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	require.NoError(t, err)
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(e *testscript.Env) error {
			e.Setenv("GOCACHE", strings.TrimSpace(string(cache)))
			e.Setenv("GORACE", noRaceSleep)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": status},
	})
}

// status N COMMAND... is exec, for a command that must exit with status N.
func status(ts *testscript.TestScript, _ bool, args []string) {
	got, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// rankMain is a rank that does what its arguments say, one step after another.
func rankMain() {
	must := func(err error) {
		if err != nil {
			panic(err)
		}
	}
	me, err := strconv.Atoi(os.Getenv("PMI_RANK"))
	must(err)
	signals := make(chan os.Signal, 1)
	var c *pmi.Client
	for _, step := range os.Args[1:] {
		verb, arg, _ := strings.Cut(step, "=")
		n, _ := strconv.Atoi(arg)
		switch verb {
		case "init":
			c, err = pmi.Connect()
			must(err)
			must(c.Put(fmt.Sprint("k", me), fmt.Sprint("v", me)))
			must(c.Barrier())
		case "greet":
			v, err := c.Get(fmt.Sprint("k", (me+1)%c.Size()))
			must(err)
			fmt.Println(c.Rank(), "of", c.Size(), "got", v)
		case "barrier":
			must(c.Barrier())
		case "finalize":
			must(c.Finalize())
		case "trace":
			var batch []byte
			for range n {
				batch = (&diag.Event{Kind: diag.Sent, Call: "Send"}).Append(batch)
			}
			c.Note(pmi.Trace, batch)
		case "abort":
			c.Abort(n, "called Abort("+arg+")")
			os.Exit(n)
		case "exit":
			os.Exit(n)
		case "raise":
			must(syscall.Kill(os.Getpid(), syscall.Signal(n)))
		case "line":
			fmt.Println(strings.Repeat(strconv.Itoa(me), n))
		case "unfinished":
			fmt.Print(strings.Repeat(strconv.Itoa(me), n))
		case "say":
			fmt.Println(arg)
		case "tether":
			c.OnLost(func() { os.Exit(1) })
		case "heed":
			c.OnNotice(func(n pmi.Notice) { fmt.Println("lost", n.Failed) })
			must(c.Barrier()) // after which the launcher knows
		case "catch":
			signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1)
		case "await":
			fmt.Println(<-signals)
		case "hang":
			must(syscall.Exec("/bin/sleep", []string{"sleep", "60"}, nil))
		case "wait":
			signal.Notify(make(chan os.Signal, 1), syscall.SIGWINCH) // so that the runtime sees no deadlock
			select {}
		default:
			panic("unknown step " + step)
		}
	}
}

func TestHelpFitsOneScreenAndNamesEveryFlag(t *testing.T) {
	require.LessOrEqual(t, strings.Count(usage, "\n"), 24)
	for line := range strings.Lines(usage) {
		require.LessOrEqual(t, len(line), 80, line)
	}
	for _, f := range flags {
		for _, name := range f.names {
			require.Regexp(t, ` -`+name+`\b`, usage)
		}
	}
}
