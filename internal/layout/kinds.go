package layout

import "sort"

// Sig identifies the endless repetition of a type's sequence of basic kinds,
// so two types with equal Sigs match whatever their counts. It is the same in
// every process.
//
// A type of one kind has that kind's small code. For any other, let H(u) be the
// sum of code(u[i])·x^i over the bytes of one item u. Its Sig is the mixed bit
// and the series H(u)/(1-x^|u|), which is the same for u and for u repeated.
type Sig uint64

// Raw is the signature of types made only of uint8. It matches any other.
const Raw Sig = 0

const (
	sigBool Sig = iota + 1
	sigInt8
	sigInt16
	sigInt32
	sigInt64
	sigUint16
	sigUint32
	sigUint64
	sigUintptr
	sigFloat32
	sigFloat64
	sigComplex64
	sigComplex128
	sigPadding
	numKinds

	mixed Sig = 1 << 63
)

var basicKinds = [numKinds]struct {
	name  string
	width int
}{
	Raw:           {"uint8", 1},
	sigBool:       {"bool", 1},
	sigInt8:       {"int8", 1},
	sigInt16:      {"int16", 2},
	sigInt32:      {"int32", 4},
	sigInt64:      {"int64", 8},
	sigUint16:     {"uint16", 2},
	sigUint32:     {"uint32", 4},
	sigUint64:     {"uint64", 8},
	sigUintptr:    {"uintptr", 8},
	sigFloat32:    {"float32", 4},
	sigFloat64:    {"float64", 8},
	sigComplex64:  {"complex64", 8},
	sigComplex128: {"complex128", 16},
	sigPadding:    {"padding", 1},
}

// String returns the name of the one kind, or "mixed kinds".
func (s Sig) String() string {
	if s < numKinds {
		return basicKinds[s].name
	}
	return "mixed kinds"
}

// ones is the series 1 + x + x² + ….
var ones = hashBase.complement().inverse()

// hash returns H of the first n bytes of the repetition that s identifies,
// where n is a whole number of items and xn is x^n.
func (s Sig) hash(xn residue) residue {
	series := residue(s & prime)
	if s&mixed == 0 {
		series = ones.times(series.plus(1))
	}
	return series.times(xn.complement())
}

// A sequence is the endless repetition of one period of kinds. A type that
// repeats another therefore shares its sequence, whatever the count.
type sequence struct {
	sig       Sig
	period    int       // in bytes
	stretches []stretch // one period; none if that is a single basic element
}

// A stretch is a whole number of periods of another sequence.
type stretch struct {
	of     *sequence
	start  int     // its first byte in the enclosing period
	before residue // H of that period's bytes before start
}

// basicSequences holds the one sequence of each kind, so that sequences of one
// kind are equal as pointers.
var basicSequences = func() (all [numKinds]sequence) {
	for s := range numKinds {
		all[s] = sequence{sig: s, period: basicKinds[s].width}
	}
	return all
}()

// prefix returns H of the first n bytes, and whether they end between two
// basic elements.
func (q *sequence) prefix(n int) (h residue, whole bool) {
	rest := n % q.period
	if rest != 0 && q.stretches == nil {
		return 0, false
	}
	shift := hashBase.power(n - rest)
	h = q.sig.hash(shift)
	if rest == 0 {
		return h, true
	}
	next := sort.Search(len(q.stretches), func(i int) bool { return q.stretches[i].start > rest })
	s := q.stretches[next-1]
	inner, whole := s.of.prefix(rest - s.start)
	return h.plus(shift.times(s.before.plus(hashBase.power(s.start).times(inner)))), whole
}

// startsWith reports whether a message of n bytes with signature s is a prefix
// of q that ends between two basic elements.
func (q *sequence) startsWith(s Sig, n int) bool {
	if q.stretches == nil && (s == q.sig || s == Raw || q.sig == Raw) {
		return n%q.period == 0
	}
	h, whole := q.prefix(n)
	return whole && (s == Raw || h == s.hash(hashBase.power(n)))
}

// A sequenceBuilder joins the kinds of a type's members.
type sequenceBuilder struct {
	stretches []stretch
	size      int
}

// add appends size bytes of q, which are a whole number of its periods.
func (b *sequenceBuilder) add(q *sequence, size int) {
	if size == 0 {
		return
	}
	if n := len(b.stretches); n == 0 || b.stretches[n-1].of != q {
		b.stretches = append(b.stretches, stretch{of: q, start: b.size})
	}
	b.size += size
}

// finish returns the sequence, or nil if it has no bytes.
func (b *sequenceBuilder) finish() *sequence {
	switch len(b.stretches) {
	case 0:
		return nil
	case 1:
		return b.stretches[0].of
	}
	h, shift, end := residue(0), residue(1), 0
	for i := range b.stretches {
		s := &b.stretches[i]
		end = b.size
		if i+1 < len(b.stretches) {
			end = b.stretches[i+1].start
		}
		step := hashBase.power(end - s.start)
		s.before = h
		h = h.plus(shift.times(s.of.sig.hash(step)))
		shift = shift.times(step)
	}
	series := h.times(shift.complement().inverse())
	return &sequence{sig: mixed | Sig(series), period: b.size, stretches: b.stretches}
}
