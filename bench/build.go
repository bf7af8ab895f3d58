package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
)

type family int

const (
	nempi family = iota
	mpich
	openMPI
)

// A library is an MPI for which the programs have been built.
type library struct {
	name, version string
	family        family
	release       string // such as 4.1.4
	device        string // MPICH's, such as ch3:nemesis
	launcher      string
	dir           string // holds loops and heat
}

type prefix struct{ name, dir string }

var (
	programs = []string{"loops", "heat"}

	mpichRelease   = regexp.MustCompile(`MPICH Version:\s*(\S+)`)
	mpichDevice    = regexp.MustCompile(`MPICH Device:\s*(\S+)`)
	openMPIRelease = regexp.MustCompile(`Open MPI v([^\s,]+)`)
)

// build fills b.mpis. A peer that the user named must build; one that was only found may be left out.
func (b *bench) build(ctx context.Context) error {
	if _, err := os.Stat("c/loops.c"); err != nil {
		return fmt.Errorf("run `go run -C bench .` from nempi's root: %w", err)
	}
	for _, p := range b.prefixes {
		bin := filepath.Join(p.dir, "bin")
		if err := b.addPeer(ctx, p.name, filepath.Join(bin, "mpicc"), filepath.Join(bin, "mpiexec")); err != nil {
			return fmt.Errorf("-mpi %s: %w", p.name, err)
		}
	}
	// Debian's plain names are links to one of the others, so they come last.
	for _, suffix := range []string{".mpich", ".openmpi", ""} {
		wrapper, noWrapper := exec.LookPath("mpicc" + suffix)
		launcher, noLauncher := exec.LookPath("mpiexec" + suffix)
		if !b.search || noWrapper != nil || noLauncher != nil || b.knows(launcher) {
			continue
		}
		if err := b.addPeer(ctx, "", wrapper, launcher); err != nil {
			fmt.Fprintf(b.log, "bench: leaving out %s: %v\n", wrapper, err)
		}
	}

	revision, err := tool(ctx, "git", "describe", "--always", "--dirty")
	if err != nil {
		revision = "unknown revision"
	}
	b.mpis = append(b.mpis, &library{
		name: "nempi", version: revision + ", " + runtime.Version(), launcher: filepath.Join(b.dir, "mpirun"), dir: b.dir,
	})
	_, err = tool(ctx, "go", "build", "-o", b.dir, "./loops", "./heat", "github.com/nempi/nempi/cmd/mpirun")
	return err
}

func (b *bench) knows(launcher string) bool {
	this, _ := os.Stat(launcher) // SameFile is false for a nil
	return slices.ContainsFunc(b.mpis, func(l *library) bool {
		that, _ := os.Stat(l.launcher)
		return os.SameFile(this, that)
	})
}

func (b *bench) addPeer(ctx context.Context, name, wrapper, launcher string) (err error) {
	l := &library{name: name, launcher: launcher}
	for _, file := range []string{wrapper, launcher} {
		if _, err := exec.LookPath(file); err != nil {
			return err
		}
	}
	if l.dir, err = os.MkdirTemp(b.dir, "peer"); err != nil {
		return err
	}
	for _, program := range programs {
		if err := compile(ctx, wrapper, "c/"+program+".c", filepath.Join(l.dir, program)); err != nil {
			return err
		}
	}
	banner, err := tool(ctx, filepath.Join(l.dir, "loops"), "version")
	if err != nil {
		return err
	}
	if err := l.identify(banner); err != nil {
		return err
	}
	b.mpis = append(b.mpis, l)
	return nil
}

// compile falls back on the system's compiler, since a wrapper from a binary package may name one that is absent.
func compile(ctx context.Context, wrapper, source, output string) error {
	args := []string{"-O2", "-ffp-contract=off", source, "-o", output}
	_, err := tool(ctx, wrapper, args...)
	if err == nil {
		return nil
	}
	home := filepath.Dir(filepath.Dir(wrapper))
	lib := filepath.Join(home, "lib")
	_, again := tool(ctx, "cc", append(args, "-I", filepath.Join(home, "include"), "-L", lib, "-Xlinker", "-rpath", "-Xlinker", lib, "-lmpi")...)
	if again != nil {
		return errors.Join(err, again)
	}
	return nil
}

// identify reads what MPI_Get_library_version returned.
func (l *library) identify(banner string) error {
	var title string
	if m := openMPIRelease.FindStringSubmatch(banner); m != nil {
		l.family, l.release, title = openMPI, m[1], "Open MPI"
	} else if m := mpichRelease.FindStringSubmatch(banner); m != nil {
		l.family, l.release, title = mpich, m[1], "MPICH"
	} else {
		return fmt.Errorf("only MPICH and Open MPI can be launched, and this is %.60q", banner)
	}
	l.version = title + " " + l.release
	if l.name == "" {
		l.name = l.version
	}
	if m := mpichDevice.FindStringSubmatch(banner); m != nil {
		l.device = m[1]
		l.version += " (" + l.device + ")"
	}
	return nil
}
