//go:build !portable && !race

#include "textflag.h"

// Every kernel is LOOP around a rule, which combines dst's vector in Y0 with
// src's in Y1, and leaves the result in Y0.

// ONE is the rule of a single instruction. Of two NaNs a sum keeps dst's, as the
// compiled loop does.
#define ONE(op) op Y1, Y0, Y0

// SIGNS sets the top bit of each of Y4's lanes, and no other.
#define SIGNS(shift, by) \
	VPCMPEQD Y4, Y4, Y4; \
	shift    by, Y4, Y4

// SIGNED takes src's 64-bit lane where a > b: AVX2 has no min or max so wide.
#define SIGNED(a, b) \
	VPCMPGTQ  b, a, Y2; \
	VBLENDVPD Y2, Y1, Y0, Y0

// UNSIGNED flips the signs first, which turns one order into the other.
#define UNSIGNED(a, b) \
	VPXOR     Y4, a, Y2;  \
	VPXOR     Y4, b, Y3;  \
	VPCMPGTQ  Y3, Y2, Y2; \
	VBLENDVPD Y2, Y1, Y0, Y0

// LEAST is Go's min. The instruction returns its second operand for a NaN or two
// zeros, so both orders together give both operands, and their OR is NaN or -0
// if either is.
#define LEAST(min) \
	min  Y1, Y0, Y2; \
	min  Y0, Y1, Y0; \
	VPOR Y2, Y0, Y0

// GREATEST is -min(-dst, -src), which gives a NaN the bits that Go's max does.
#define GREATEST(min) \
	VPXOR Y4, Y0, Y0; \
	VPXOR Y4, Y1, Y1; \
	LEAST(min);       \
	VPXOR Y4, Y0, Y0

#define STEP(at, rule) \
	VMOVDQU at(DI), Y0; \
	VMOVDQU at(SI), Y1; \
	rule;               \
	VMOVDQU Y0, at(DI)

// LOOP takes four vectors at a time, then one.
#define LOOP(rule) \
	MOVQ dst+0(FP), DI;    \
	MOVQ src+8(FP), SI;    \
	MOVQ bytes+16(FP), CX; \
	SUBQ $128, CX;         \
	JLT  rest;             \
	PCALIGN $32;           \
four:                      \
	STEP(0, rule);         \
	STEP(32, rule);        \
	STEP(64, rule);        \
	STEP(96, rule);        \
	ADDQ $128, DI;         \
	ADDQ $128, SI;         \
	SUBQ $128, CX;         \
	JGE  four;             \
rest:                      \
	ADDQ $128, CX;         \
	JEQ  done;             \
one:                       \
	STEP(0, rule);         \
	ADDQ $32, DI;          \
	ADDQ $32, SI;          \
	SUBQ $32, CX;          \
	JGT  one;              \
done:                      \
	VZEROUPPER;            \
	RET

TEXT ·borrow(SB), NOSPLIT, $0-32
	MOVQ mem_base+0(FP), AX
	MOVQ AX, ret+24(FP)
	RET

TEXT ·sum8(SB), NOSPLIT, $0-24
	LOOP(ONE(VPADDB))

TEXT ·sum16(SB), NOSPLIT, $0-24
	LOOP(ONE(VPADDW))

TEXT ·sum32(SB), NOSPLIT, $0-24
	LOOP(ONE(VPADDD))

TEXT ·sum64(SB), NOSPLIT, $0-24
	LOOP(ONE(VPADDQ))

TEXT ·sumFloat32(SB), NOSPLIT, $0-24
	LOOP(ONE(VADDPS))

TEXT ·sumFloat64(SB), NOSPLIT, $0-24
	LOOP(ONE(VADDPD))

TEXT ·minInt8(SB), NOSPLIT, $0-24
	LOOP(ONE(VPMINSB))

TEXT ·minInt16(SB), NOSPLIT, $0-24
	LOOP(ONE(VPMINSW))

TEXT ·minInt32(SB), NOSPLIT, $0-24
	LOOP(ONE(VPMINSD))

TEXT ·minInt64(SB), NOSPLIT, $0-24
	LOOP(SIGNED(Y0, Y1))

TEXT ·minUint8(SB), NOSPLIT, $0-24
	LOOP(ONE(VPMINUB))

TEXT ·minUint16(SB), NOSPLIT, $0-24
	LOOP(ONE(VPMINUW))

TEXT ·minUint32(SB), NOSPLIT, $0-24
	LOOP(ONE(VPMINUD))

TEXT ·minUint64(SB), NOSPLIT, $0-24
	SIGNS(VPSLLQ, $63)
	LOOP(UNSIGNED(Y0, Y1))

TEXT ·minFloat32(SB), NOSPLIT, $0-24
	LOOP(LEAST(VMINPS))

TEXT ·minFloat64(SB), NOSPLIT, $0-24
	LOOP(LEAST(VMINPD))

TEXT ·maxInt8(SB), NOSPLIT, $0-24
	LOOP(ONE(VPMAXSB))

TEXT ·maxInt16(SB), NOSPLIT, $0-24
	LOOP(ONE(VPMAXSW))

TEXT ·maxInt32(SB), NOSPLIT, $0-24
	LOOP(ONE(VPMAXSD))

TEXT ·maxInt64(SB), NOSPLIT, $0-24
	LOOP(SIGNED(Y1, Y0))

TEXT ·maxUint8(SB), NOSPLIT, $0-24
	LOOP(ONE(VPMAXUB))

TEXT ·maxUint16(SB), NOSPLIT, $0-24
	LOOP(ONE(VPMAXUW))

TEXT ·maxUint32(SB), NOSPLIT, $0-24
	LOOP(ONE(VPMAXUD))

TEXT ·maxUint64(SB), NOSPLIT, $0-24
	SIGNS(VPSLLQ, $63)
	LOOP(UNSIGNED(Y1, Y0))

TEXT ·maxFloat32(SB), NOSPLIT, $0-24
	SIGNS(VPSLLD, $31)
	LOOP(GREATEST(VMINPS))

TEXT ·maxFloat64(SB), NOSPLIT, $0-24
	SIGNS(VPSLLQ, $63)
	LOOP(GREATEST(VMINPD))

TEXT ·andBits(SB), NOSPLIT, $0-24
	LOOP(ONE(VPAND))

TEXT ·orBits(SB), NOSPLIT, $0-24
	LOOP(ONE(VPOR))

TEXT ·xorBits(SB), NOSPLIT, $0-24
	LOOP(ONE(VPXOR))
