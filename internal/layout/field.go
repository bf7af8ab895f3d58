package layout

import "math/bits"

// A residue is a number modulo the Mersenne prime 2^61-1.
type residue uint64

const (
	prime = 1<<61 - 1

	// hashBase is the x of the polynomial hash. It is a primitive root, so
	// 1-x^n has an inverse for the length n of any message. It is part of the
	// wire format: every rank must use the same one.
	hashBase residue = 0x1b873593cc9e2d56
)

func (a residue) plus(b residue) residue {
	a += b
	if a >= prime {
		a -= prime
	}
	return a
}

func (a residue) times(b residue) residue {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return residue(hi<<3 | lo>>61).plus(residue(lo & prime))
}

func (a residue) power(n int) residue {
	result := residue(1)
	for ; n > 0; n >>= 1 {
		if n&1 != 0 {
			result = result.times(a)
		}
		a = a.times(a)
	}
	return result
}

// inverse returns 1/a, by Fermat's little theorem.
func (a residue) inverse() residue { return a.power(prime - 2) }

// complement returns 1-a.
func (a residue) complement() residue { return (prime - a).plus(1) }
