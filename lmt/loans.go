package lmt

import "time"

// A LoanChooser picks, as for a message, whether a collective's slice is read where it lies, or
// copied through shared memory. Much of the first way's cost comes when the program next writes
// the slice, so a call is charged with all the time until the next one.
type LoanChooser struct {
	chooser chooser
	// Of the last call.
	way   Way
	size  int
	began time.Duration
}

// InPlace returns the choice for a call that begins now, on a slice that is too long to be eager.
func (c *LoanChooser) InPlace(size int, now time.Duration) bool {
	took := now - c.began
	if c.way == Shared { // none of its cost is hidden
		took = time.Duration(float64(took) / handicap)
	}
	if c.size > 0 {
		c.chooser.Record(c.way, c.size, took, 0)
	}
	c.way, c.size, c.began = c.chooser.choose(size, [rivals]bool{Pipeline: true, Shared: true}), size, now
	return c.way == Shared
}
