package lmt

import "time"

// A LoanChooser picks, as for a message, whether a collective reads slices where they lie
// or has them copied through shared memory. Its sizes are those of messages that are not eager.
type LoanChooser struct{ chooser chooser }

// InPlace returns the choice for a slice of that size.
func (c *LoanChooser) InPlace(size int) bool {
	return c.chooser.choose(size, [rivals]bool{Pipeline: true, Shared: true}) == Shared
}

// Record notes how long a collective took whose way InPlace gave.
func (c *LoanChooser) Record(inPlace bool, size int, took time.Duration) {
	way := Pipeline
	if inPlace {
		way = Shared
	}
	c.chooser.Record(way, size, took, 0)
}
