package typecases

import (
	"fmt"

	"github.com/nempi/nempi/datatype"
)

// Tree is a datatype, written as the constructor calls that make it.
type Tree struct {
	Kind string // a basic kind or a constructor, in lower case
	Of   []Tree

	Count, Block, Stride    int
	Blocks, Displs          []int
	Sizes, Subsizes, Starts []int
	ColumnMajor             bool
	LB, Extent              int
}

// Basic maps the Kind of each possible leaf to its type.
var Basic = map[string]*datatype.Type{
	"int8": datatype.Int8, "int16": datatype.Int16, "int32": datatype.Int32, "float64": datatype.Float64,
}

// Build makes the calls.
func (t *Tree) Build() (*datatype.Type, error) {
	if basic, ok := Basic[t.Kind]; ok {
		return basic, nil
	}
	members := make([]*datatype.Type, len(t.Of))
	for i := range t.Of {
		var err error
		if members[i], err = t.Of[i].Build(); err != nil {
			return nil, err
		}
	}
	if t.Kind == "struct" {
		return datatype.Struct(t.Blocks, t.Displs, members)
	}
	if len(members) != 1 {
		return nil, fmt.Errorf("kind %q is made of %d types", t.Kind, len(members))
	}
	switch of := members[0]; t.Kind {
	case "contiguous":
		return datatype.Contiguous(t.Count, of)
	case "vector":
		return datatype.Vector(t.Count, t.Block, t.Stride, of)
	case "hvector":
		return datatype.HVector(t.Count, t.Block, t.Stride, of)
	case "indexed":
		return datatype.Indexed(t.Blocks, t.Displs, of)
	case "hindexed":
		return datatype.HIndexed(t.Blocks, t.Displs, of)
	case "resized":
		return datatype.Resized(t.LB, t.Extent, of)
	case "subarray":
		order := datatype.RowMajor
		if t.ColumnMajor {
			order = datatype.ColumnMajor
		}
		return datatype.Subarray(t.Sizes, t.Subsizes, t.Starts, order, of)
	}
	return nil, fmt.Errorf("unknown kind %q", t.Kind)
}
