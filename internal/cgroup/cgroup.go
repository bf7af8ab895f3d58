// Package cgroup finds the control groups whose limits bind this process.
package cgroup

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// A Group is one control group.
type Group struct {
	Dir     string // in the file system that Enclosing was given
	Unified bool   // its files are those of version 2

	root fs.FS
}

// Text returns the contents of one of the group's files, or nothing.
func (g Group) Text(name string) string { return ReadText(g.root, path.Join(g.Dir, name)) }

// Enclosing returns this process's group for a controller, such as "cpu", and
// then those above it, as far up as they are mounted. root stands for "/".
func Enclosing(root fs.FS, controller string) (groups []Group) {
	own, unified := membership(root, controller)
	if own == "" {
		return nil
	}
	for line := range strings.Lines(ReadText(root, "proc/self/mountinfo")) {
		m, ok := parseMount(line)
		if !ok || m.unified != unified || !unified && !listed(m.options, controller) {
			continue
		}
		// A container may have only its own part of the hierarchy mounted.
		below, inside := strings.CutPrefix(own+"/", strings.TrimSuffix(m.top, "/")+"/")
		if !inside {
			continue
		}
		for dir := path.Clean("/" + below); ; dir = path.Dir(dir) {
			groups = append(groups, Group{path.Join(".", m.point, dir), unified, root})
			if dir == "/" {
				break
			}
		}
	}
	return groups
}

// membership returns the path of this process's group. A controller belongs to
// version 2 only if no hierarchy of version 1 has it.
func membership(root fs.FS, controller string) (group string, unified bool) {
	for line := range strings.Lines(ReadText(root, "proc/self/cgroup")) {
		switch parts := strings.SplitN(strings.TrimSpace(line), ":", 3); {
		case len(parts) < 3:
		case parts[1] == "":
			group = parts[2]
		case listed(parts[1], controller):
			return parts[2], false
		}
	}
	return group, true
}

// A mount shows the group top, and all below it, at point.
type mount struct {
	top, point, options string
	unified             bool
}

// parseMount reads a line of mountinfo, if it is about cgroups:
//
//	ID PARENT DEVICE TOP POINT FLAGS... - TYPE SOURCE OPTIONS
func parseMount(line string) (mount, bool) {
	where, what, _ := strings.Cut(strings.TrimSpace(line), " - ")
	kind, rest, _ := strings.Cut(what, " ")
	if kind != "cgroup" && kind != "cgroup2" {
		return mount{}, false
	}
	fields := strings.Split(where, " ")
	if len(fields) < 5 {
		return mount{}, false
	}
	_, options, _ := strings.Cut(rest, " ")
	return mount{unescape(fields[3]), unescape(fields[4]), options, kind == "cgroup2"}, true
}

// unescape undoes the escapes in mountinfo's paths.
func unescape(name string) string {
	if !strings.Contains(name, `\`) {
		return name
	}
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(name)
}

func listed(list, name string) bool { return slices.Contains(strings.Split(list, ","), name) }

// ReadText returns a file of /proc or /sys without its outer white space, or nothing if it cannot be read.
func ReadText(root fs.FS, name string) string {
	data, _ := fs.ReadFile(root, name) // what is missing sets no limit
	return strings.TrimSpace(string(data))
}
