package launch

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// keeperScript builds the Go program $2 with the go command $1, prints the
// executable's path, and deletes it when its standard input ends. So the files
// go, and a build in progress stops, even if this process is killed. They lie in a
// hidden directory under $3, if that is given.
//
// It uses go run, which unlike go build takes an unchanged program from the
// build cache without linking it again; "running" it copies it.
const keeperScript = `
dir=$(command -p mktemp -d "${3:-${GOTMPDIR:-${TMPDIR:-/tmp}}}/${3:+.}mpirun.XXXXXX") || exit
dir=$(cd "$dir" && pwd)
{
	command -p mkdir "$dir/bin" &&
		GOTMPDIR=$dir "$1" run -exec "$(command -pv cp)" "$2" "$dir/bin" >&2 &&
		printf '%s\0' "$dir"/bin/*
} </dev/null &
exec >/dev/null 2>&1
read -r _
trap '' TERM
kill -TERM 0
wait
command -p rm -rf "$dir"
`

// A build is a temporary executable, and the process that will delete it.
type build struct {
	executable string
	keeper     *exec.Cmd
	hold       io.Closer // the keeper's standard input
}

// startBuild builds source, a target's path, with the compiler's messages going to stderr.
func startBuild(source, dir string, stderr *os.File) (*build, error) {
	goCommand, err := exec.LookPath("go")
	if err != nil {
		return nil, errors.New("the go command is not in PATH")
	}
	keeper := exec.Command("/bin/sh", "-c", keeperScript, "mpirun", goCommand, source, dir)
	keeper.Dir = foreignModule(source)
	keeper.Stderr = stderr
	keeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	hold, err := keeper.StdinPipe()
	if err != nil {
		return nil, err
	}
	answer, err := keeper.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := keeper.Start(); err != nil {
		return nil, err
	}
	b := &build{keeper: keeper, hold: hold}
	path, err := bufio.NewReader(answer).ReadString(0)
	if err != nil {
		b.remove()
		return nil, errors.New("the build failed")
	}
	b.executable = strings.TrimSuffix(path, "\x00")
	return b, nil
}

func (b *build) remove() {
	_ = b.hold.Close()
	_ = b.keeper.Wait() // it has said on stderr whatever went wrong
}

// foreignModule returns the root of source's module, if that is not the module
// that we stand in: the go command would refuse it from here.
func foreignModule(source string) string {
	here, err := os.Getwd()
	if err != nil || !filepath.IsAbs(source) {
		return ""
	}
	if root := moduleRoot(source); root != moduleRoot(here) {
		return root
	}
	return ""
}

func moduleRoot(path string) string {
	for ; path != "/"; path = filepath.Dir(path) {
		if _, err := os.Stat(filepath.Join(path, "go.mod")); err == nil {
			return path
		}
	}
	return ""
}
