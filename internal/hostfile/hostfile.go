// Package hostfile reads lists of hosts, as Hydra (a:2), Open MPI (a slots=2) and
// the schedulers write them, and places a job's ranks on them. It never looks a name up.
package hostfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize is room for tens of thousands of hosts, and ends the reading of a
// file that was named by mistake.
const maxFileSize = 4 << 20

// Read returns the entries of the file at path.
func Read(path string) (*Entries, error) { return read(path, 1) }

func read(path string, defaultSlots int) (*Entries, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // it was only read
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("it has over %d MiB, which is too much for a hostfile", maxFileSize>>20)
	}
	return parseFile(data, defaultSlots)
}

// parseFile returns the entries of a hostfile, which has a host or a range on each line.
func parseFile(data []byte, defaultSlots int) (*Entries, error) {
	data, _, err := transform.Bytes(encoding.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	// Names are ASCII, so UTF-16 with no byte-order mark reads the same without its zeros.
	text := strings.ReplaceAll(string(data), "\x00", "")
	text = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(text)
	all := &Entries{defaultSlots: defaultSlots}
	for i, line := range strings.Split(dropComments(text), "\n") {
		if err := all.add(line, i+1); err != nil {
			return nil, err
		}
	}
	return all, all.checkSome()
}

// Parse returns the entries of a list with commas, such as a:2,n[1-4]:2.
func Parse(text string) (*Entries, error) { return parseItems(splitList(text)) }

func parseItems(items []string) (*Entries, error) {
	all := &Entries{defaultSlots: 1}
	for _, item := range items {
		if err := all.add(item, 0); err != nil {
			return nil, err
		}
	}
	return all, all.checkSome()
}

// dropComments removes what follows "#" or "//" on a line, and what is between
// "/*" and "*/". Lines keep their numbers. An unclosed "/*" stays, to be refused.
func dropComments(text string) string {
	var kept strings.Builder
	for len(text) > 0 {
		switch {
		case text[0] == '#' || strings.HasPrefix(text, "//"):
			comment, _, _ := strings.Cut(text, "\n")
			text = text[len(comment):]
		case strings.HasPrefix(text, "/*"):
			comment, rest, closed := strings.Cut(text[len("/*"):], "*/")
			if !closed {
				return kept.String() + text
			}
			kept.WriteString(" " + strings.Repeat("\n", strings.Count(comment, "\n")))
			text = rest
		default:
			kept.WriteByte(text[0])
			text = text[1:]
		}
	}
	return kept.String()
}

// words splits an entry. It drops what an editor does not show: byte-order
// marks, which joined files have in mid-text, zero-width spaces, and DOS's Ctrl-Z.
func words(entry string) []string {
	entry = strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case unicode.Is(unicode.Cf, r) || r == 0x1A:
			return -1
		}
		return r
	}, entry)
	sides := strings.Split(entry, "=")
	for i, side := range sides {
		sides[i] = strings.TrimSpace(side)
	}
	return strings.Fields(strings.Join(sides, "="))
}

// Entries are a hostfile or a list, with its ranges not yet expanded. That takes seconds
// for a million hosts, so it comes after every check of their number.
type Entries struct {
	defaultSlots int
	entries      []entry
	ranged       int // the slots of the ranges
}

func (es *Entries) add(text string, line int) error {
	w := words(text)
	if len(w) == 0 {
		return nil
	}
	e, err := parseEntry(w, es.defaultSlots)
	if err != nil {
		return atLine(line, err)
	}
	if len(e.hosts.groups) > 0 {
		es.ranged += e.hosts.size * e.slots
		if es.ranged > MaxRanks {
			return atLine(line, fmt.Errorf("with %.60q the ranges have over %d slots, the most ranks that a job may have", w[0], MaxRanks))
		}
	}
	e.line = line
	es.entries = append(es.entries, e)
	return nil
}

// checkSome refuses entries that would give no host.
func (es *Entries) checkSome() error {
	switch {
	case len(es.entries) == 0:
		return errors.New("it names no host")
	case !slices.ContainsFunc(es.entries, func(e entry) bool { return e.slots > 0 }):
		return errors.New("it gives no host a slot")
	}
	return nil
}

// CheckTotal refuses the lists of one job, if their ranges together are too large. A nil list is empty.
func CheckTotal(lists []*Entries) error {
	ranged := 0
	for _, l := range lists {
		if l != nil {
			ranged += l.ranged
		}
	}
	if ranged > MaxRanks {
		return fmt.Errorf("the programs' ranges have over %d slots in all, the most ranks that a job may have", MaxRanks)
	}
	return nil
}

// expand is Expand, for what a function that makes Entries has returned.
func expand(entries *Entries, err error) (List, error) {
	if err != nil {
		return nil, err
	}
	return entries.Expand()
}

// Expand returns the hosts. It leaves out entries with no slot. The slots of a host that
// appears again are added to its first entry's.
func (es *Entries) Expand() (List, error) {
	var all union
	for _, e := range es.entries {
		if e.slots == 0 {
			continue
		}
		for written := range e.hosts.names() {
			name, err := canonical(written)
			if err != nil {
				return nil, atLine(e.line, err)
			}
			at := all.add(Host{Name: name, Written: written, Slots: e.slots, Limit: e.limit})
			if slots := all.hosts[at].Slots; slots > MaxSlots {
				return nil, atLine(e.line, fmt.Errorf("the slots of %s add up to %d; a host takes at most %d", name, slots, MaxSlots))
			}
		}
	}
	return all.hosts, nil
}

func atLine(line int, err error) error {
	if line == 0 {
		return err
	}
	return fmt.Errorf("line %d: %w", line, err)
}
