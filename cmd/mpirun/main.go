// Command mpirun starts the ranks of a job, and ends them all when one fails.
//
//	mpirun [flags] program [args] [: [flags] program [args]]...
//
// A program is an executable, or a Go package or file, which is built once.
// Run mpirun -h for the flags; docs/mpirun.md is the manual.
package main

import (
	"cmp"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/google/uuid"

	engine "github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/internal/launch"
)

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	secret := takeSecret()
	if len(args) > 0 && args[0] == launch.AgentFlag {
		return runAgent(args[1:], secret)
	}
	opts, err := parseArgs(args, os.Environ(), secret)
	switch {
	case err != nil:
		fmt.Fprintf(os.Stderr, "mpirun: %v; see mpirun -h\n", err)
		return launch.StatusUsage
	case opts.help:
		fmt.Print(usage)
		return 0
	case opts.version:
		fmt.Println(version())
		return 0
	}
	for _, w := range opts.warnings {
		fmt.Fprintf(os.Stderr, "mpirun: warning: %s\n", w)
	}

	job := &opts.job
	attach(job)
	job.ID = uuid.NewString()
	job.Env = append(job.Env, engine.IDVariable+"="+job.ID)
	act := launch.Run
	if opts.dryRun {
		act = dryRun
	}
	f := act(job)
	if f == nil {
		return 0
	}
	report(f)
	return f.Status
}

// attach makes a job this process's.
func attach(job *launch.Config) {
	job.Stdin, job.Stdout, job.Stderr = os.Stdin, os.Stdout, os.Stderr
	job.Standalone, job.Version, job.OpenNetwork = true, moduleVersion(), openNetwork
}

// reportTime is ample for writing to a stderr that somebody reads.
const reportTime = time.Second

// report writes the job's one message.
func report(f *launch.Failure) {
	if f.Message == "" {
		return
	}
	var b strings.Builder
	if f.MidLine {
		b.WriteByte('\n')
	}
	b.WriteString("mpirun: " + f.Message + "\n" + f.Details)
	if len(f.LastWords) > 0 {
		b.WriteString("mpirun: its last words were:\n\t" + strings.Join(f.LastWords, "\n\t") + "\n")
	}
	// If nobody reads stderr the write never returns, and a signal must still end us.
	time.AfterFunc(reportTime, func() { signal.Reset() })
	fmt.Fprint(launch.Blocking{File: os.Stderr}, b.String())
}

// version describes this build.
func version() string {
	return fmt.Sprintf("mpirun (nempi) %s %s %s/%s", cmp.Or(moduleVersion(), unknownVersion), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

const unknownVersion = "(devel)"

// moduleVersion returns nempi's, or "". A module that a directory replaces has none,
// whatever the user's go.mod requires.
func moduleVersion() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return ""
	}
	if module := cmp.Or(info.Main.Replace, &info.Main); module.Version != unknownVersion {
		return module.Version
	}
	return ""
}
