package hostfile

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/stretchr/testify/require"
)

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func show(l List) string {
	var b strings.Builder
	for _, h := range l {
		fmt.Fprintf(&b, "%s slots=%d\n", h.Name, h.Slots)
	}
	return b.String()
}

const clean = "w.a.example slots=2\nw.b.example slots=3\n"

var asSaved = map[string]string{
	"clean":             clean,
	"Hydra's":           "w.a.example:2\nw.b.example:3",
	"CRLF":              "w.a.example:2\r\nw.b.example:3\r\n\x1a",
	"CR":                "# hosts\rw.a.example:2\rw.b.example:3\r",
	"BOMs":              "\ufeffw.a.example:2\n\ufeffw.b.example:3\n",
	"UTF-16LE":          inUTF16(binary.LittleEndian, "\ufeff# né\r\n"+clean),
	"UTF-16BE":          inUTF16(binary.BigEndian, "\ufeff"+clean),
	"unmarked UTF-16LE": inUTF16(binary.LittleEndian, clean),
	"unmarked UTF-16BE": inUTF16(binary.BigEndian, clean),
	"spaces":            "\n \t\n\tw.a.example\tslots = 2 \n\nw.b.example\u00a0slots\t=3\u200b\n",
	"comments":          "# caf\xe9\nw.a.example:2# one\n#w.c.example\nw.b.example slots=3 # slots=9\n",
	"upper case":        "W.A.Example SLOTS=2\nW.B.EXAMPLE Slots=3\n",
	"max_slots":         "w.a.example max-slots=8 slots=2\nw.b.example max_slots=3\n",
	"bare counts":       "w.a.example 2\nw.b.example\t3\n",
	"Grid Engine's":     "w.a.example 2 all.q@w.a.example UNDEFINED\nw.b.example 3 all.q@w.b.example\n",
	"C's comments":      "// hosts /*\nw.a.example:2// one\n/* w.c.example # \n w.d.example */\nw.b.example/**/cpu=3 # /*\n",
	"no slots":          "head slots=0\nw.a.example:2\nw.b.example slots=0 max_slots=2\nw.b.example count-max=3\n",
	"UTF-32LE":          "\xff\xfe\x00\x00" + strings.Join(strings.Split(clean, ""), "\x00\x00\x00") + "\x00\x00\x00",
	"named twice":       "w.a.example\nw.b.example:2\nW.A.example\nw.b.example\n",
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	for name, text := range asSaved {
		l, err := parse([]byte(text), 1)
		require.NoError(t, err, name)
		require.Equal(t, clean, show(l), name)
	}
}

func TestAddressesAndUsers(t *testing.T) {
	l, err := parseList("[FD00::1]:2, fd00:0::1,fd00::1:2,[::1],10.0.0.1:4,Ann@Node,")
	require.NoError(t, err)
	require.Equal(t, "fd00::1 slots=3\nfd00::1:2 slots=1\n::1 slots=1\n10.0.0.1 slots=4\nAnn@node slots=1\n", show(l))
}

func TestAUserAsASetting(t *testing.T) {
	l, err := parse([]byte("a username=Ann\nA:2 user=Ann\nAnn@a user-name=Ann\n"), 1)
	require.NoError(t, err)
	require.Equal(t, "Ann@a slots=4\n", show(l))
}

var wrongLines = map[string]string{
	"b:0": `"0" for slots`, "b:": `"" for slots`, "b:two": `"two"`, "b slots=-1": `"-1"`, "b:4097": "1 to 4096",
	"b slots": `"" for slots`, "b slots=2.5": `"2.5"`, "b:2 slots=2": "slots twice", "b slots=4 max_slots=2": "max_slots=2",
	"b 2 c 2": `"c" is not understood`, "b c": `"c" is not understood`, "b slot=2": `"slot=2"`, "a:4096": "add up to 4097",
	"b,c": "not a host", "slots=2": "not a host", ":2": "not a host", "-oProxyCommand": "not a host", "u@-x": "not a host",
	"b user=-x": "not a user's name", "b user=": "not a user's name", "u@b user=v": "a second user", "b 2 slots=2": "slots twice",
	"b port=22": "~/.ssh/config", "b 2 q@b slots=3": "not understood", "/* b": "not a host",
	"$(b)": "not a host", "b;c": "not a host", "n[4-1]": "not a host", "[::1": "not a host", "::1%$(b)": "not a host", "b\x01": "not a host",
}

func TestAWrongLineIsNamed(t *testing.T) {
	for line, want := range wrongLines {
		_, err := parse([]byte("# hosts\r\n\r\na\r\n"+line+"\r\n"), 1)
		require.ErrorContains(t, err, "line 4: ", line)
		require.ErrorContains(t, err, want, line)
	}
	_, err := parse([]byte("# nothing\n"), 1)
	require.EqualError(t, err, "it names no host")
	_, err = parse([]byte("a slots=0\n"), 1)
	require.EqualError(t, err, "it gives no host a slot")
	_, err = Read("/dev/zero")
	require.ErrorContains(t, err, "over 4 MiB")
}

// Whatever is accepted is safe to pass on, and means the same once written out clean.
func FuzzParse(f *testing.F) {
	for _, text := range asSaved {
		f.Add([]byte(text))
	}
	for line := range wrongLines {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		l, err := parse(data, 1)
		if err != nil {
			require.Regexp(t, `^(line \d+: [^\n]+|it names no host|it gives no host a slot)$`, err.Error())
			return
		}
		for _, h := range l {
			require.Regexp(t, `^[\w:][\w.:@-]*$`, h.Name)
			require.Regexp(t, `^[\w:][\w.:@-]*$`, h.Written)
			require.True(t, 1 <= h.Slots && h.Slots <= h.Limit && h.Limit <= MaxSlots, "%+v", h)
		}
		again, err := parse([]byte(show(l)), 1)
		require.NoError(t, err)
		require.Equal(t, show(l), show(again))
	})
}

func parse(data []byte, defaultSlots int) (List, error) { return expand(parseFile(data, defaultSlots)) }

func parseList(text string) (List, error) { return expand(Parse(text)) }
