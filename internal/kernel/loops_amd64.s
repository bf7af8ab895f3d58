//go:build !portable && !race

#include "go_asm.h"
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

// LOOP takes four vectors at a time, then one, of CX bytes at DI and SI.
#define LOOP(rule) \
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

#define WIDE_STEP(at, op) \
	VMOVDQU64 at(DI), Z0;     \
	op        at(SI), Z0, Z0; \
	VMOVDQU64 Z0, at(DI)

// WIDE is LOOP for one instruction, and first does what it can with vectors of twice the width.
// The other rules would need other instructions for that.
#define WIDE(op) \
	CMPB ·wide(SB), $0; \
	JEQ  narrow;        \
	JMP  more;          \
	PCALIGN $32;        \
wide:                   \
	WIDE_STEP(0, op);   \
	WIDE_STEP(64, op);  \
	WIDE_STEP(128, op); \
	WIDE_STEP(192, op); \
	ADDQ $256, DI;      \
	ADDQ $256, SI;      \
	SUBQ $256, CX;      \
more:                   \
	CMPQ CX, $256;      \
	JGE  wide;          \
narrow:                 \
	LOOP(ONE(op))

// func combine(dst, src unsafe.Pointer, bytes int, l loop)
TEXT ·combine(SB), NOSPLIT, $0-32
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ bytes+16(FP), CX
	MOVQ l+24(FP), AX
	LEAQ table<>(SB), BX
	MOVQ (BX)(AX*8), AX
	JMP  AX

// KERNEL starts a loop, and lists it in the table under its constant.
#define KERNEL(name, index) \
	DATA table<>+(8*index)(SB)/8, $name<>(SB); \
	TEXT name<>(SB), NOSPLIT, $0

KERNEL(sum8, const_sum8)
	WIDE(VPADDB)

KERNEL(sum16, const_sum16)
	WIDE(VPADDW)

KERNEL(sum32, const_sum32)
	WIDE(VPADDD)

KERNEL(sum64, const_sum64)
	WIDE(VPADDQ)

KERNEL(sumFloat32, const_sumFloat32)
	WIDE(VADDPS)

KERNEL(sumFloat64, const_sumFloat64)
	WIDE(VADDPD)

KERNEL(minInt8, const_minInt8)
	WIDE(VPMINSB)

KERNEL(minInt16, const_minInt16)
	WIDE(VPMINSW)

KERNEL(minInt32, const_minInt32)
	WIDE(VPMINSD)

KERNEL(minInt64, const_minInt64)
	LOOP(SIGNED(Y0, Y1))

KERNEL(minUint8, const_minUint8)
	WIDE(VPMINUB)

KERNEL(minUint16, const_minUint16)
	WIDE(VPMINUW)

KERNEL(minUint32, const_minUint32)
	WIDE(VPMINUD)

KERNEL(minUint64, const_minUint64)
	SIGNS(VPSLLQ, $63)
	LOOP(UNSIGNED(Y0, Y1))

KERNEL(minFloat32, const_minFloat32)
	LOOP(LEAST(VMINPS))

KERNEL(minFloat64, const_minFloat64)
	LOOP(LEAST(VMINPD))

KERNEL(maxInt8, const_maxInt8)
	WIDE(VPMAXSB)

KERNEL(maxInt16, const_maxInt16)
	WIDE(VPMAXSW)

KERNEL(maxInt32, const_maxInt32)
	WIDE(VPMAXSD)

KERNEL(maxInt64, const_maxInt64)
	LOOP(SIGNED(Y1, Y0))

KERNEL(maxUint8, const_maxUint8)
	WIDE(VPMAXUB)

KERNEL(maxUint16, const_maxUint16)
	WIDE(VPMAXUW)

KERNEL(maxUint32, const_maxUint32)
	WIDE(VPMAXUD)

KERNEL(maxUint64, const_maxUint64)
	SIGNS(VPSLLQ, $63)
	LOOP(UNSIGNED(Y1, Y0))

KERNEL(maxFloat32, const_maxFloat32)
	SIGNS(VPSLLD, $31)
	LOOP(GREATEST(VMINPS))

KERNEL(maxFloat64, const_maxFloat64)
	SIGNS(VPSLLQ, $63)
	LOOP(GREATEST(VMINPD))

KERNEL(andBits, const_andBits)
	LOOP(ONE(VPAND))

KERNEL(orBits, const_orBits)
	LOOP(ONE(VPOR))

KERNEL(xorBits, const_xorBits)
	LOOP(ONE(VPXOR))

GLOBL table<>(SB), RODATA, $(8*const_loopCount)
