// Package typecases gives tests the datatypes of testdata/datatypes, with the
// answers that other MPI implementations agree on.
package typecases

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nempi/nempi/datatype"
)

// Case is one datatype and its right answers.
type Case struct {
	Name string         `json:"-"` // says which line it is on
	Type *datatype.Type `json:"-"` // built from Tree
	Tree Tree           `json:"type"`

	Size, LB, Extent, TrueLB, TrueExtent int // of one item

	Count int
	Runs  [][2]int // packing Count items reads these offsets and lengths, in order
}

// Load returns every case. The working directory must be inside the module, as
// it is under go test.
func Load(t testing.TB) []Case {
	t.Helper()
	cases, err := load()
	if err != nil {
		t.Fatal(err)
	}
	return cases
}

func load() ([]Case, error) {
	file, err := open(filepath.Join("testdata", "datatypes", "cases.jsonl"))
	if err != nil {
		return nil, err
	}
	defer file.Close() //nolint:errcheck // only read
	var cases []Case
	for lines := json.NewDecoder(file); lines.More(); {
		c := Case{Name: fmt.Sprintf("line %d", len(cases)+1)}
		if err = lines.Decode(&c); err == nil {
			c.Type, err = c.Tree.Build()
		}
		if err != nil {
			return nil, fmt.Errorf("%s, %s: %w", file.Name(), c.Name, err)
		}
		cases = append(cases, c)
	}
	return cases, nil
}

// open opens name in the working directory, or the nearest one above that has it.
func open(name string) (*os.File, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	for {
		file, err := os.Open(filepath.Join(dir, name))
		if err == nil || dir == filepath.Dir(dir) {
			return file, err
		}
		dir = filepath.Dir(dir)
	}
}

// Negative reports whether the case touches a negative offset, so that using it
// on a slice must be refused.
func (c *Case) Negative() bool {
	for _, r := range c.Runs {
		if r[0] < 0 {
			return true
		}
	}
	return false
}

// Reach returns the length of the shortest byte slice that holds every run.
func (c *Case) Reach() int {
	reach := 0
	for _, r := range c.Runs {
		reach = max(reach, r[0]+r[1])
	}
	return reach
}

// Gather returns the bytes that packing from mem must give.
func (c *Case) Gather(mem []byte) []byte {
	packed := []byte{}
	for _, r := range c.Runs {
		packed = append(packed, mem[r[0]:r[0]+r[1]]...)
	}
	return packed
}

// Scatter does to mem what unpacking packed must do.
func (c *Case) Scatter(mem, packed []byte) {
	for _, r := range c.Runs {
		packed = packed[copy(mem[r[0]:r[0]+r[1]], packed):]
	}
}
