package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nempi/nempi/internal/launch"
)

// options is a parsed command line.
type options struct {
	job                   launch.Config
	program               launch.Program // the one whose flags are being read
	flag                  string         // the one being read, with its first value, as an error names it
	hosts                 hostOptions
	join                  joinOptions
	inherited             []string // the environment, without what the flags set
	help, version, dryRun bool
	warnings              []string
}

// parseArgs reads a command line, for a job that starts from the environment env.
// Package flag will not do: -env takes two values, and flags come again after ":".
func parseArgs(args, env []string, secret string) (*options, error) {
	o := &options{job: launch.Config{Env: slices.Clip(env), JoinTimeout: defaultJoinTimeout}, inherited: env}
	for {
		rest, err := o.parseFlags(args)
		if err != nil || o.help || o.version {
			return o, err
		}
		end := slices.Index(rest, ":")
		if end < 0 {
			if err := o.addProgram(rest); err != nil {
				return o, err
			}
			if err := o.configureJoin(secret); err != nil {
				return o, err
			}
			return o, o.placeRanks()
		}
		if err := o.addProgram(rest[:end]); err != nil {
			return o, err
		}
		args = rest[end+1:]
	}
}

// parseFlags applies the flags at the start of args, and returns what follows them.
func (o *options) parseFlags(args []string) ([]string, error) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		arg := args[0]
		args = args[1:]
		if arg == "--" {
			break
		}
		written, value, attached := strings.Cut(arg, "=")
		name := strings.TrimPrefix(written[1:], "-")
		f, ok := lookUpFlag(name)
		switch {
		case !ok:
			return nil, unknownFlag(written, name)
		case attached && f.values == "":
			return nil, fmt.Errorf("%s takes no value", written)
		case attached:
			args = append([]string{value}, args...)
		}
		n := len(strings.Fields(f.values))
		if n == 2 && len(args) > 0 && strings.Contains(args[0], "=") {
			// K=V stands for K V, as it does for Hydra.
			key, value, _ := strings.Cut(args[0], "=")
			args = append([]string{key, value}, args[1:]...)
		}
		if len(args) < n {
			return nil, fmt.Errorf("%s must be followed by %s", written, f.values)
		}
		o.flag = written
		if n > 0 {
			o.flag = fmt.Sprintf("%s %q", written, args[0])
		}
		if err := f.set(o, args[:n]); err != nil {
			return nil, fmt.Errorf("%s: %w", o.flag, err)
		}
		args = args[n:]
	}
	return args, nil
}

// addProgram ends the current program with its name and arguments.
func (o *options) addProgram(command []string) error {
	if len(command) == 0 {
		return errors.New("no program to run")
	}
	p := o.program
	p.Name, p.Args = command[0], command[1:]
	o.job.Programs = append(o.job.Programs, p)
	o.program = launch.Program{}
	o.hosts.endProgram()
	return nil
}

// getenv returns the value of a variable that mpirun inherited.
func (o *options) getenv(name string) string {
	for _, entry := range o.inherited {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}
