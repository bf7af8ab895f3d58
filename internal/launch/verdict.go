package launch

import (
	"errors"
	"fmt"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/pmi"
)

// A verdict is the first cause of a job's failure, as far as it is known.
type verdict struct {
	failure *Failure // nil while all is well
	rank    *rank    // the rank to blame, if any
	basis   basis
}

// A basis says how a verdict was reached, and so what may overturn it.
type basis int

const (
	certain basis = iota
	// hangUp is the first sign of a death; the rank's exit will say more.
	hangUp
	// report is a rank's abort. It may be only the effect of another rank's
	// death, which can reach us later than it reaches that rank.
	report
	// request is a signal to this process. Under a Grace, ranks that all exit with 0 overturn it.
	request
)

func blame(r *rank, b basis, status int, format string, args ...any) verdict {
	return verdict{failf(status, "rank %d %s", r.id, fmt.Sprintf(format, args...)), r, b}
}

func (v verdict) result(out *output) *Failure {
	if v.rank != nil {
		v.failure.LastWords = out.lastWords(v.rank.id)
	}
	if v.failure != nil {
		v.failure.MidLine = out.stderr.midLine.Load()
	}
	return v.failure
}

// record keeps v if it is the first cause.
func (j *job) record(v verdict) {
	if j.verdict.failure == nil {
		j.verdict = v
	}
}

func (j *job) onServed(r *rank, err error) {
	r.served = true
	if abort, ok := errors.AsType[*pmi.Abort](err); ok {
		j.fail(blame(r, report, abort.Status, "%s", abort.Reason))
	} else if err != nil {
		j.fail(blame(r, certain, StatusFailed, "%v", err))
	} else if j.server.Stage(r.id) == pmi.Initialized {
		j.fail(blame(r, hangUp, StatusFailed, "closed its PMI socket before Finalize"))
	}
	j.checkOver(r)
}

// judge decides what the exit of r means for the job.
func (j *job) judge(r *rank) {
	if r.killed && r.status.Signaled() && r.status.Signal() == syscall.SIGKILL {
		return
	}
	stage, code := j.server.Stage(r.id), r.status.ExitStatus()
	var v verdict
	switch {
	case r.status.Signaled():
		sig := r.status.Signal()
		v = blame(r, certain, statusSignalled+int(sig), "was killed by %s", signalName(sig))
	case code != 0:
		v = blame(r, certain, code, "%s", exitWords(code))
	case stage == pmi.Initialized:
		v = blame(r, certain, StatusFailed, "exited without calling Finalize")
	default:
		j.checkAwaited(r)
		return
	}
	if old := j.verdict; old.basis == hangUp && old.rank == r || old.basis == report && old.rank != r && r.status.Signaled() && !j.grace.begun() {
		j.verdict = v
	}
	if stage == pmi.Finalized && !r.status.Signaled() {
		// Nobody needs this rank any more, and the others may be writing results.
		j.record(v)
		j.checkAwaited(r)
		return
	}
	j.fail(v)
}

// checkAwaited ends the job if r is over and others wait for it.
func (j *job) checkAwaited(r *rank) {
	if r.reaped && r.served && j.server.Awaited(r.id) {
		j.fail(blame(r, certain, StatusFailed, "exited before Init, in which other ranks wait for it"))
	}
}

// onBrokenOutput ends a job whose output has nowhere to go. A reader that has
// had enough, as head has, is no fault to speak of.
func (j *job) onBrokenOutput(err error) {
	f := failf(StatusFailed, "cannot pass on the ranks' output: %v", err)
	if errors.Is(err, syscall.EPIPE) {
		f = &Failure{Status: statusSignalled + int(syscall.SIGPIPE)}
	}
	j.fail(verdict{failure: f})
}

// exitWords explains a status above 128, which is how a wrapper script passes
// on the death of its program.
func exitWords(status int) string {
	words := fmt.Sprintf("exited with status %d", status)
	if status > statusSignalled {
		if name := unix.SignalName(syscall.Signal(status - statusSignalled)); name != "" {
			words += " (as a shell reports " + name + ")"
		}
	}
	return words
}

func signalName(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	return fmt.Sprintf("signal %d", int(sig))
}
