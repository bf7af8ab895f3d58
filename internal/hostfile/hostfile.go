// Package hostfile reads lists of hosts, as Hydra (a:2) and Open MPI (a slots=2)
// write them, and places a job's ranks on them. It never looks a name up.
package hostfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf16"
)

// maxFileSize is room for tens of thousands of hosts, and ends the reading of a
// file that was named by mistake.
const maxFileSize = 4 << 20

// Read returns the hosts of the file at path.
func Read(path string) (List, error) {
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
	return Parse(data)
}

// Parse returns the hosts of a hostfile, which has one on each line.
func Parse(data []byte) (List, error) {
	var b builder
	text := strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n").Replace(decode(data))
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		if err := b.add(line); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return b.finish()
}

// ParseList returns the hosts of a list with commas, such as a:2,b:2.
func ParseList(text string) (List, error) {
	var b builder
	for entry := range strings.SplitSeq(text, ",") {
		if err := b.add(entry); err != nil {
			return nil, err
		}
	}
	return b.finish()
}

// decode turns UTF-16 into UTF-8. It is told by its byte-order mark, or else by
// the zero half of its first character.
func decode(data []byte) string {
	var order binary.ByteOrder
	switch {
	case len(data) < 2 || len(data)%2 != 0:
		return string(data)
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}) || data[1] == 0:
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}) || data[0] == 0:
		order = binary.BigEndian
	default:
		return string(data)
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}

var spacedEquals = regexp.MustCompile(` *= *`)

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
	return strings.Fields(spacedEquals.ReplaceAllString(entry, "="))
}

// A builder gathers entries. Those of one host add up, in the place of its first.
type builder struct {
	hosts List
	index map[string]int
}

func (b *builder) add(entry string) error {
	w := words(entry)
	if len(w) == 0 {
		return nil
	}
	h, err := parseEntry(w)
	if err != nil {
		return err
	}
	at, seen := b.index[h.Name]
	if !seen {
		if b.index == nil {
			b.index = map[string]int{}
		}
		b.index[h.Name] = len(b.hosts)
		b.hosts = append(b.hosts, h)
		return nil
	}
	first := &b.hosts[at]
	if first.Slots += h.Slots; first.Slots > MaxSlots {
		return fmt.Errorf("the slots of %s add up to %d; a host takes at most %d", h.Name, first.Slots, MaxSlots)
	}
	first.Limit = min(first.Limit+h.Limit, MaxSlots)
	return nil
}

func (b *builder) finish() (List, error) {
	if len(b.hosts) == 0 {
		return nil, errors.New("it names no host")
	}
	return b.hosts, nil
}
