package launch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// pmiFD is where a rank finds its PMI socket: after its standard streams.
const pmiFD = 3

// A spawner starts ranks. The thread that calls it must outlive them, and must
// be locked if they are bound.
type spawner struct {
	share
	commands []command // one for each program
	apps     []int     // the command of each rank here
	null     int       // the null device
	stdin    int       // rank 0's
	screen   []uintptr // rank 0's stdout and stderr, if not our pipes
	tether   *tether
	cores    *binder // nil unless ranks are bound
}

// A command is a Program that is ready to start.
type command struct {
	path, dir string
	argv, env []string
}

func newSpawner(cfg *Config, here share, paths []string) (*spawner, error) {
	s := &spawner{share: here}
	if _, first := here.index(0); first {
		s.screen = debuggerScreen(cfg)
	}
	for i, p := range cfg.Programs {
		c := command{path: paths[i], dir: p.Dir, argv: append([]string{p.Name}, p.Args...)}
		if p.Dir != "" && strings.Contains(p.Name, "/") {
			c.argv[0] = c.path
		}
		var pwd []string
		if abs, err := filepath.Abs(p.Dir); p.Dir != "" && err == nil {
			pwd = []string{"PWD=" + abs}
		}
		c.env = mergeEnv(slices.Concat(cfg.Env, pwd, p.Env))
		s.commands = append(s.commands, c)
		s.apps = append(s.apps, slices.Repeat([]int{i}, p.Ranks)...)
	}
	var err error
	if cfg.BindToCore {
		s.cores, err = newBinder()
		if err != nil {
			return nil, err
		}
	}
	s.null, err = syscall.Open(os.DevNull, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: os.DevNull, Err: err}
	}
	s.stdin = s.null
	control(cfg.Stdin, func(fd int) { s.stdin = fd })
	s.tether, err = newTether()
	if err != nil {
		closeAll(s.null)
		return nil, err
	}
	return s, nil
}

// close lets go of what the ranks have left running.
func (s *spawner) close() {
	s.tether.release()
	closeAll(s.null)
}

// mergeEnv keeps the last entry of each key, and none of an outer job's PMI.
func mergeEnv(env []string) []string {
	at := make(map[string]int, len(env))
	merged := make([]string, 0, len(env))
	for _, entry := range env {
		key, _, _ := strings.Cut(entry, "=")
		if i, ok := at[key]; ok {
			merged[i] = entry
		} else if !strings.HasPrefix(key, "PMI_") {
			at[key] = len(merged)
			merged = append(merged, entry)
		}
	}
	return merged
}

// start starts the i'th of the ranks here.
func (s *spawner) start(i int) (*rank, *Failure) {
	id, c := s.ids[i], &s.commands[s.apps[i]]
	ours, theirs, err := openChannels()
	if err != nil {
		return nil, failf(StatusFailed, "cannot start rank %d: %v", id, err)
	}
	defer closeAll(theirs[:]...)

	stdin := s.null
	if id == 0 {
		stdin = s.stdin
	}
	attr := &syscall.ProcAttr{
		Dir: c.dir,
		Env: slices.Concat(c.env, []string{
			"PMI_FD=" + strconv.Itoa(pmiFD), "PMI_RANK=" + strconv.Itoa(id), "PMI_SIZE=" + strconv.Itoa(s.size),
		}),
		Files: []uintptr{uintptr(stdin), uintptr(theirs[0]), uintptr(theirs[1]), pmiFD: uintptr(theirs[2])},
		Sys:   processAttr(),
	}
	if id == 0 {
		copy(attr.Files[syscall.Stdout:], s.screen)
	}
	if s.cores != nil {
		if err := s.cores.bindThread(i); err != nil {
			closeAll(ours[:]...)
			return nil, failf(StatusFailed, "cannot bind rank %d to a core: %v", id, err)
		}
		defer s.cores.unbindThread()
	}
	pid, err := s.tether.forkExec(c.path, c.argv, attr)
	if err != nil {
		closeAll(ours[:]...)
		return nil, execFailure(id, c.argv[0], err)
	}
	return &rank{id: id, pid: pid, stdout: newStream(ours[0]), stderr: newStream(ours[1]), conn: newStream(ours[2])}, nil
}

func execFailure(id int, name string, err error) *Failure {
	switch {
	case errors.Is(err, syscall.ENOENT):
		return failf(StatusNotFound, "cannot run %q: it or its interpreter was not found", name)
	case errors.Is(err, syscall.ENOEXEC), errors.Is(err, syscall.EACCES):
		return failf(StatusCannotRun, "cannot run %q: %v", name, err)
	}
	return failf(StatusFailed, "cannot start rank %d: %v", id, err)
}

// openChannels returns both ends of a rank's stdout, stderr and PMI socket.
func openChannels() (ours, theirs [3]int, err error) {
	for i, open := range [...]func() ([2]int, error){pipe, pipe, socketPair} {
		ends, err := open()
		if err != nil {
			closeAll(ours[:i]...)
			closeAll(theirs[:i]...)
			return ours, theirs, err
		}
		ours[i], theirs[i] = ends[0], ends[1]
	}
	return ours, theirs, nil
}
