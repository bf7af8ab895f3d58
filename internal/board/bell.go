package board

import "github.com/nempi/nempi/shmseg"

// Bell returns the bell of the rank in a seat of the table's segment.
func (t *Table) Bell(seat int) shmseg.Bell { return t.segment.Bell(seat) }
