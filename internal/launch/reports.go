package launch

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/join"
	"github.com/nempi/nempi/internal/pmi"
)

// answerTime is how long a round of asking goes on after its latest answer.
const answerTime = time.Second

// reporting is the job's state of asking its ranks what they wait for. One round
// runs at a time, in a goroutine.
type reporting struct {
	results chan diag.WaitReports
	number  int
	running bool
	again   bool // another must follow
	ended   time.Time

	timedOut bool // the job ends with the next one's result
	printed  map[waitID]bool
	earlier  diag.WaitReports // those that the running round is to confirm, if any
}

type waitID struct {
	rank int
	id   uint64
}

func (j *job) onSuspect() {
	if s := &j.reporting; !s.running && time.Since(s.ended) >= diag.SuspectEvery {
		j.askForReports()
	}
}

func (j *job) askForReports() {
	s := &j.reporting
	s.again = s.running
	if s.running || j.ending {
		return
	}
	s.running = true
	s.number++
	reports, awaited := make(diag.WaitReports, j.size), map[int]bool{}
	for id := range reports {
		reports[id].Absent = j.ask(id, s.number)
		if reports[id].Absent == "" {
			awaited[id], reports[id].Absent = true, "does not answer; it may be stopped, or in a debugger"
		}
	}
	j.nodes.tell(join.AskReports{Round: s.number})
	go func(number int, confirming bool) {
		collect(reports, number, awaited, j.notes.answers)
		if !confirming && reports.NeedsConfirming() {
			time.Sleep(diag.ConfirmAfter)
		}
		s.results <- reports
	}(s.number, s.earlier != nil)
}

// onAskReports asks this node's ranks for node 0. Their reports go there as notes.
func (j *job) onAskReports(round int) {
	for _, id := range j.ids {
		if why := j.ask(id, round); why != "" {
			j.nodes.tell(join.Absent{Round: round, Rank: id, Why: why})
		}
	}
}

// ask asks a rank for its report, and says why none will come, or returns "". Another node's rank is left to that.
func (j *job) ask(id, round int) (absence string) {
	if _, here := j.index(id); !here {
		if j.nodes.stages[j.nodes.NodeOf[id]] != running {
			return "has exited"
		}
		return ""
	}
	switch r, stage := j.started(id), j.server.Stage(id); {
	case r == nil:
		return "has not been started"
	case r.reaped:
		return "has exited"
	case stage == pmi.BeforeInit:
		return "has not called Init"
	case stage == pmi.Finalized:
		return "has finalized, and still runs"
	case !j.server.AskForReport(id, round):
		return "is still in Init, or is not a nempi program"
	case stopped(r.pid):
		return "is stopped by a signal or a debugger"
	}
	return ""
}

// collect fills in the answers of the awaited ranks.
func collect(reports diag.WaitReports, number int, awaited map[int]bool, answers <-chan diag.Answer) {
	for len(awaited) > 0 {
		select {
		case a := <-answers:
			if a.Round == number && awaited[a.Report.Rank] {
				reports[a.Report.Rank] = a.Report
				delete(awaited, a.Report.Rank)
			}
		case <-time.After(answerTime):
			return
		}
	}
}

// stopped reports whether the system says that a process is stopped.
func stopped(pid int) bool {
	stat := processStat(pid) // without /proc, its silence has to tell
	return len(stat) > 0 && stat[0] == "T"
}

// processStat returns the fields that follow a process's name in /proc, or none.
func processStat(pid int) []string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
}

func (j *job) onWaitReports(reports diag.WaitReports) {
	s := &j.reporting
	s.running, s.ended = false, time.Now()
	if s.earlier == nil && reports.NeedsConfirming() {
		s.earlier = reports
		j.askForReports()
		return
	}
	reports.Confirm(s.earlier)
	s.earlier = nil
	switch {
	case j.ending:
	case s.timedOut && !s.again:
		j.verdict.failure.Details = reports.Text()
		j.terminate()
	case s.timedOut:
	case j.cfg.Check && reports.Deadlocked():
		f := failf(StatusFailed, "-check: the job is deadlocked")
		f.Details = reports.Text()
		j.fail(verdict{failure: f})
	case s.isNews(reports):
		j.out.say("mpirun: a wait has lasted longer than NEMPI_STALL; the job goes on\n" + reports.Text())
	}
	if s.again {
		j.askForReports()
	}
}

// isNews reports whether the reports have an overdue wait that the last ones printed
// did not show. If so, they are taken to be printed.
func (s *reporting) isNews(reports diag.WaitReports) (news bool) {
	shown := map[waitID]bool{}
	for rank, report := range reports {
		for _, w := range report.Waits {
			id := waitID{rank, w.ID}
			shown[id], news = true, news || w.Overdue && !s.printed[id]
		}
	}
	if news {
		s.printed = shown
	}
	return news
}

func (c *Config) timedOut() *Failure { return failf(StatusTimeout, "timed out after %v", c.Timeout) }

// onTimeout ends the job, after its reports if it uses MPI.
func (j *job) onTimeout() {
	first := j.verdict.failure == nil
	j.record(verdict{failure: j.cfg.timedOut()})
	elsewhere := j.nodes != nil && j.nodes.begun && !j.nodes.allAt(ranksOver)
	if first && (elsewhere || slices.ContainsFunc(j.running, func(r *rank) bool { return j.server.Stage(r.id) != pmi.BeforeInit })) {
		j.reporting.timedOut = true
		j.askForReports()
	} else {
		j.terminate()
	}
}
