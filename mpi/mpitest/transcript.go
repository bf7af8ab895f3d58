package mpitest

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nempi/nempi/internal/launch"
)

// A rank reports to the test that started it by ending a line with a mark.
const (
	markArrived = "\x00mpitest: arrived" // on both streams: what follows is f's
	markFailed  = "\x00mpitest: failed"  // f has ended, and t.Failed is true
)

// heldLines is how much is kept of what a rank prints on its way to the call:
// enough for a panic's stack.
const heldLines = 100

// A transcript passes the ranks' output on to a test's log. It holds back what
// they print on their way to the call, which the test has printed already.
type transcript struct {
	log io.Writer

	mu      sync.Mutex       // guards the rest until the streams are closed
	held    map[int][]string // by rank
	arrived map[int]bool
	failed  []int // the ranks whose tests have failed, in order of report
}

func newTranscript(log io.Writer) *transcript {
	return &transcript{log: log, held: map[int][]string{}, arrived: map[int]bool{}}
}

// open returns a file for lines that are tagged with their ranks, and a function
// that closes it and waits until they have been passed on.
func (s *transcript) open() (*os.File, func(), error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	var reading sync.WaitGroup
	reading.Go(func() { s.read(r) })
	return w, func() {
		_ = w.Close() // a pipe has nothing to flush
		reading.Wait()
		_ = r.Close()
	}, nil
}

var (
	taggedLine = regexp.MustCompile(`^\[(\d+)\] `)
	// framing matches the lines with which a verbose test says whose log follows.
	framing = regexp.MustCompile(`^=== (RUN|NAME|PAUSE|CONT) `)
)

func (s *transcript) read(r io.Reader) {
	past := map[int]bool{} // the ranks that have marked their arrival on this stream
	for lines := bufio.NewReader(r); ; {
		line, err := lines.ReadString('\n')
		if line != "" {
			s.take(strings.TrimSuffix(line, "\n"), past)
		}
		if err != nil {
			return
		}
	}
}

func (s *transcript) take(line string, past map[int]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tag := taggedLine.FindStringSubmatch(line)
	if tag == nil {
		fmt.Fprintln(s.log, line)
		return
	}
	rank, _ := strconv.Atoi(tag[1]) // the launcher wrote it
	text, failed := strings.CutSuffix(line[len(tag[0]):], markFailed)
	if failed {
		s.failed = append(s.failed, rank)
	}
	switch {
	case strings.HasSuffix(text, markArrived):
		past[rank], s.arrived[rank] = true, true
	case framing.MatchString(text), failed && text == "":
	case past[rank]:
		fmt.Fprintln(s.log, tag[0]+text)
	default:
		held := append(s.held[rank], tag[0]+text)
		s.held[rank] = held[max(len(held)-heldLines, 0):]
	}
}

// cause returns the first cause of the failure of a job of n ranks, or "" if
// there is none. The streams must have been closed.
func (s *transcript) cause(n int, failure *launch.Failure) string {
	if failure == nil {
		for rank := range n {
			if !s.arrived[rank] {
				return s.neverArrived(rank, fmt.Sprintf("rank %d exited", rank))
			}
		}
		return s.failedTests()
	}
	var rank int
	_, err := fmt.Sscanf(failure.Message, "rank %d ", &rank)
	switch {
	case err == nil && !s.arrived[rank]:
		return s.neverArrived(rank, failure.Message)
	case isSkip(failure.Message) && len(s.failed) > 0:
		return s.failedTests()
	case isSkip(failure.Message):
		return failure.Message
	}
	text := cmp.Or(failure.Message, fmt.Sprint("the job ended with status ", failure.Status))
	if failure.Status == launch.StatusTimeout && err != nil {
		text += ", shortly before go test's -timeout"
	}
	text += "\n" + failure.Details
	if len(failure.LastWords) > 0 {
		text += "its last words were:\n\t" + strings.Join(failure.LastWords, "\n\t")
	}
	return strings.TrimSpace(text)
}

// neverArrived describes a rank that ended on its way to the call.
func (s *transcript) neverArrived(rank int, how string) string {
	return fmt.Sprintf("%s\nit never reached this call of RunProcs; the test must take the same path in every process. It printed:\n%s",
		how, strings.Join(s.held[rank], "\n"))
}

// failedTests names the ranks that called t.Error or t.Fail, if any did.
func (s *transcript) failedTests() string {
	slices.Sort(s.failed)
	switch len(s.failed) {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("rank %d failed the test", s.failed[0])
	}
	return fmt.Sprintf("rank %d failed the test, as did ranks %v", s.failed[0], s.failed[1:])
}
