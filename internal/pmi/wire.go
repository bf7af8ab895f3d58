// Package pmi owns both ends of the PMI-1 wire, through which a rank learns
// its job from nempi's mpirun, from Hydra or from Slurm.
//
// A message is one line of key=value words that starts with cmd=. A [Client]
// sends one request at a time over the socket that it inherited, and a [Server]
// answers every rank of a job from one table of keys.
//
// The wire has an extension. Our server adds launcher=nempi and its [Options] to
// its answer to init. A client that has seen this adds reason=TEXT to an abort,
// and may send notes, which get no reply. Once it has said so in a note, the
// server may ask it for a report, or send it a [Notice], at any time.
package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
)

const (
	// maxLine holds the longest put, and an abort whose every byte is escaped.
	maxLine = 4096
	// maxReason leaves room in maxLine for three bytes in place of each.
	maxReason = 1200
	// maxReply holds a mapping that places each of a million ranks by itself.
	maxReply = 16 << 20

	// askForReport is the server's command by which it asks a rank what it waits for.
	askForReport = "survey"

	launcherName = "nempi"
	mappingKey   = "PMI_process_mapping"
)

// errMalformed marks a fault in what was read, as opposed to one in reading.
var errMalformed = errors.New("not PMI-1")

// A message is one line, split into words. The first word is cmd.
type message []word

type word struct{ key, value string }

func (m message) cmd() string { return m[0].value }

// get returns the first value of key, or "" if there is none.
func (m message) get(key string) string {
	for _, w := range m {
		if w.key == key {
			return w.value
		}
	}
	return ""
}

// failed reports whether a reply carries an error. Success may go unsaid.
func (m message) failed() bool {
	rc := m.get("rc")
	return rc != "" && rc != "0"
}

// parse splits a line that has lost its newline. Words with no "=" are passed
// over, since launchers put free text after msg=.
func parse(line string) (message, error) {
	m := make(message, 0, 4)
	for field := range strings.SplitSeq(line, " ") {
		if key, value, ok := strings.Cut(field, "="); ok {
			m = append(m, word{key, value})
		}
	}
	if !strings.HasPrefix(line, "cmd=") || m.cmd() == "" {
		return nil, fmt.Errorf("%w: %.60q", errMalformed, line)
	}
	return m, nil
}

// A decoder reads messages in bounded memory.
type decoder struct {
	r     *bufio.Reader
	limit int // on a line, with its newline
}

// newDecoder reads what a rank writes.
func newDecoder(r io.Reader) decoder { return decoder{bufio.NewReaderSize(r, maxLine), maxLine} }

// newReplyDecoder reads what a launcher writes.
func newReplyDecoder(r io.Reader) decoder { return decoder{bufio.NewReaderSize(r, maxLine), maxReply} }

func (d decoder) next() (message, error) {
	var line strings.Builder
	for {
		part, err := d.r.ReadSlice('\n')
		line.Write(part)
		switch {
		case err == nil:
			return parse(line.String()[:line.Len()-1])
		case line.Len() >= d.limit:
			return nil, fmt.Errorf("%w: a line of over %d bytes", errMalformed, d.limit-1)
		case errors.Is(err, bufio.ErrBufferFull):
		case line.Len() > 0:
			return nil, fmt.Errorf("%w: the unfinished line %.60q", errMalformed, line.String())
		default:
			return nil, err
		}
	}
}

// oneLine makes text fit to print as part of one line of bounded length.
func oneLine(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, strings.ReplaceAll(strings.TrimSpace(text), "\n", "; "))
	if len(text) > maxReason {
		text = strings.ToValidUTF8(text[:maxReason-len("...")], "") + "..."
	}
	return text
}

// plain reports whether every launcher carries r in a key or value unchanged.
func plain(r rune) bool { return r > ' ' && r <= '~' && r != '=' }

// escape turns text into one word, with %XX for each byte that is not plain.
func escape(text string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		if plain(rune(c)) && c != '%' {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	return b.String()
}

// unescape undoes escape. A % that starts no escape stands for itself.
func unescape(s string) string {
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == '%' && i+2 < len(s) {
			if v, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
				c = byte(v)
				i += 2
			}
		}
		b.WriteByte(c)
	}
	return b.String()
}

// exitStatus returns code if a process can report it as a failure, else 1.
func exitStatus(code int) int {
	if code < 1 || code > 255 {
		return 1
	}
	return code
}
