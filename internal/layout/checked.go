package layout

import "math"

// checked is integer arithmetic that remembers an overflow, so that a
// calculation is tested once, at its end.
type checked struct{ overflow bool }

func (c *checked) add(a, b int) int {
	sum := a + b
	if (sum > a) != (b > 0) {
		c.overflow = true
	}
	return sum
}

func (c *checked) mul(a, b int) int {
	product := a * b
	if int(int32(a)) == a && int(int32(b)) == b {
		return product // spares the division
	}
	if a != 0 && (product/a != b || a == -1 && b == math.MinInt) {
		c.overflow = true
	}
	return product
}

// shift returns v moved by the given number of bytes.
func (c *checked) shift(v interval, by int) interval {
	return interval{c.add(v.lo, by), c.add(v.hi, by)}
}

// sweep returns what count > 0 copies of v cover, when they lie stride apart.
func (c *checked) sweep(v interval, count, stride int) interval {
	last := c.mul(count-1, stride)
	return interval{c.add(v.lo, min(last, 0)), c.add(v.hi, max(last, 0))}
}

// measure notes an overflow if v's length is not an int.
func (c *checked) measure(v interval) {
	if (v.length() < 0) != (v.hi < v.lo) {
		c.overflow = true
	}
}
