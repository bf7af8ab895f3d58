package launch

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// locate returns the executable of each program. It finds them all before it
// builds any, and builds each once, under buildDir or else the temporary
// directory. The caller must call release, even after a failure,
// when it no longer needs them.
func locate(programs []Program, buildDir string, stderr *os.File) (paths []string, release func(), f *Failure) {
	builds := map[string]*build{}
	release = func() {
		for _, b := range builds {
			b.remove()
		}
	}
	targets := make([]target, len(programs))
	for i, p := range programs {
		if p.Ranks == 0 { // it runs on other hosts, and need not be here
			continue
		}
		targets[i], f = find(p.Name, p.Dir)
		if f != nil {
			return nil, release, f
		}
	}
	for i, t := range targets {
		if !t.source {
			paths = append(paths, t.path)
			continue
		}
		if builds[t.path] == nil {
			b, err := startBuild(t.path, buildDir, stderr)
			if err != nil {
				return nil, release, failf(StatusFailed, "cannot build %q: %v", programs[i].Name, err)
			}
			builds[t.path] = b
		}
		paths = append(paths, builds[t.path].executable)
	}
	return paths, release, nil
}

// A target is what a program's name refers to.
type target struct {
	path   string // absolute, or an import path
	source bool   // Go code, to be built
}

// find looks for name in PATH if it has no slash, then from our working
// directory, then from the ranks', and last takes it for an import path.
func find(name, dir string) (target, *Failure) {
	if name == "" {
		return target{}, failf(StatusUsage, "the program's name is empty")
	}
	bare := !strings.Contains(name, "/")
	if bare {
		if path, err := exec.LookPath(name); err == nil {
			return examine(name, path)
		}
	}
	for _, path := range []string{name, filepath.Join(dir, name)} {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return examine(name, path)
		}
		if filepath.IsAbs(name) {
			break
		}
	}
	if host, _, _ := strings.Cut(name, "/"); !bare && strings.Index(host, ".") > 0 && !strings.HasSuffix(name, ".go") && host[0] != '-' {
		return target{path: name, source: true}, nil
	}
	if bare {
		return target{}, failf(StatusNotFound, "cannot run %q: not found in PATH or in the working directory", name)
	}
	return target{}, failf(StatusNotFound, "cannot run %q: not found", name)
}

func examine(name, path string) (target, *Failure) {
	info, err := os.Stat(path)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	switch {
	case err != nil:
		return target{}, failf(StatusCannotRun, "cannot run %q: %v", name, cause(err))
	case info.IsDir() || strings.HasSuffix(path, ".go"):
		return target{path: path, source: true}, nil
	case info.Mode()&0o111 == 0:
		return target{}, failf(StatusCannotRun, "cannot run %q: not executable, and not a Go package or file", name)
	}
	return target{path: path}, nil
}

// cause strips the call and the path from err, for a message that names the path itself.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
