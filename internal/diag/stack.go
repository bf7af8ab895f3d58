package diag

import (
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	module  = "github.com/nempi/nempi/"
	tcpLink = module + "nemesis/tcp.(*Link)."

	// cExport is followed by the standard's name, in a function that C calls.
	cExport = "mpi/libmpi.nempi_"

	// stackDepth reaches the program from the deepest wait of a collective.
	stackDepth = 48
)

// libraryPackages are those whose frames lie between a program and its wait.
var libraryPackages = []string{"progress.", "ch3.", "mpi.", "mpi/", "internal/diag."}

func inLibrary(function string) bool {
	name, ours := strings.CutPrefix(function, module)
	return ours && slices.ContainsFunc(libraryPackages, func(p string) bool { return strings.HasPrefix(name, p) })
}

// moduleDir is where the library's files were when it was built.
var moduleDir = func() string {
	_, file, _, _ := runtime.Caller(0)
	return strings.TrimSuffix(file, "internal/diag/stack.go")
}()

// isLibrary goes by the file too: a closure of the library's that has been inlined
// into the program is named after the program's function.
func isLibrary(f *runtime.Frame) bool {
	file, ours := strings.CutPrefix(f.File, moduleDir)
	inlined := ours && strings.HasPrefix(file, "mpi/") && !strings.Contains(file, "/testdata/")
	return (inlined || inLibrary(f.Function)) && !strings.HasSuffix(f.File, "_test.go")
}

// A Stack is the calls that a goroutine is in, innermost first.
type Stack []uintptr

// Here returns the caller's stack.
func Here() Stack {
	var pcs [stackDepth]uintptr
	return slices.Clone(pcs[:runtime.Callers(2, pcs[:])])
}

// A Site is where a program called the library.
type Site struct {
	Call       string // the function that it called; may be empty in the Background
	Line       string // "dir/file.go:12"; empty if the library made the call
	Background bool   // it is a nonblocking call that waits, and no goroutine of the program's
}

// Site finds the program's call in a stack that ends in the library.
func (s Stack) Site() (site Site) {
	closing := false
	for frames, more := runtime.CallersFrames(s), len(s) > 0; more; {
		var f runtime.Frame
		f, more = frames.Next()
		if _, export, fromC := strings.Cut(f.Function, cExport); fromC {
			return Site{Call: "MPI_" + export} // Go cannot see the frames of C
		}
		if !isLibrary(&f) {
			if !strings.HasPrefix(f.Function, "runtime.") && !strings.HasPrefix(f.Function, "sync.") {
				site.Line = path.Join(path.Base(path.Dir(f.File)), path.Base(f.File)) + ":" + strconv.Itoa(f.Line)
			} else if !closing {
				return Site{Background: true} // the goroutine is the library's own
			}
			break
		}
		switch {
		case strings.Contains(f.Function, "internal/task.Go."):
			return Site{Background: true}
		case strings.HasSuffix(f.Function, "ch3.(*Engine).Close"), strings.HasSuffix(f.Function, ".OnFinalize"):
			site.Call, closing = "Finalize", true // also where Run calls it
		case !closing && exportedName(f.Function) != "":
			site.Call = exportedName(f.Function)
		}
	}
	return site
}

// exportedName returns the exported function or method that a frame lies in, or "".
func exportedName(function string) string {
	parts := strings.Split(strings.ReplaceAll(path.Base(function), "[...]", ""), ".")
	for _, part := range slices.Backward(parts[1:]) {
		if part != "" && unicode.IsLetter(rune(part[0])) && !strings.HasPrefix(part, "func") {
			if unicode.IsUpper(rune(part[0])) {
				return part
			}
			break
		}
	}
	return ""
}

func (s Site) at() string {
	if s.Line == "" {
		return ""
	}
	return " at " + s.Line
}

// String returns "Recv at dir/file.go:12".
func (s Site) String() string { return s.Call + s.at() }

// OthersMayAct first makes room for the stacks of a few dozen goroutines, and at most for some thousands.
const firstDump, maxDump = 64 << 10, 8 << 20

// OthersMayAct reports whether any goroutine of the process could still do
// something though no message came: one that computes, sleeps, does I/O, or
// receives from a channel, which may be a timer's.
func OthersMayAct() bool {
	for size := firstDump; size <= maxDump; size *= 4 {
		dump := make([]byte, size)
		if n := runtime.Stack(dump, true); n < size {
			return slices.ContainsFunc(strings.Split(string(dump[:n]), "\n\n")[1:], mayAct)
		}
	}
	return true
}

var (
	// passiveStates can be ended only by another goroutine.
	passiveStates = []string{"[sync.", "[semacquire", "[chan send", "(no cases)", "(nil chan)"}

	// passiveFrames mark a goroutine that waits in the library, or only serves it.
	passiveFrames = []string{
		module + "progress.(*Loop).Await(", module + "progress.(*Loop).tick", module + "progress.(*Loop).fireAlarm",
		module + "internal/pmi.", "os/signal.loop(", "runtime/pprof.profileWriter(",
		// Not those that dial or answer a call: a message may be waiting for them.
		tcpLink + "acceptAll(", tcpLink + "monitor(", tcpLink + "runWatcher(",
	}
)

// mayAct judges one goroutine, as runtime.Stack prints it.
func mayAct(goroutine string) bool {
	header, frames, _ := strings.Cut(goroutine, "\n")
	in := func(text string) func(string) bool {
		return func(part string) bool { return strings.Contains(text, part) }
	}
	if slices.ContainsFunc(passiveStates, in(header)) || slices.ContainsFunc(passiveFrames, in(frames)) {
		return false
	}
	onChannel := strings.Contains(header, "[chan receive") || strings.Contains(header, "[select")
	lines := strings.SplitN(frames, "\n", 3)
	ours := inLibrary(frames) && len(lines) > 1 && !strings.Contains(lines[1], "_test.go:")
	return !onChannel || !ours && !strings.HasPrefix(frames, "testing.")
}
