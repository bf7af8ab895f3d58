//go:build !portable && !race

#include "textflag.h"

// Every loop here keeps its destination in DI and that side's stride in R8, its
// source in SI and that side's stride in R9, and the blocks that are left in CX.
// None reads or writes a byte outside the blocks.

// A packed destination is usually a slot that another core read last. Stores
// would take its lines back one after the other; asking for them this many
// bytes ahead overlaps the waits.
#define AHEAD 1024

// CLAIM asks to own the line R11 bytes past at, but none past R12: what follows
// the destination may be in use. The bytes are PREFETCHW (DX), which the
// assembler lacks.
#define CLAIM(at) \
	LEAQ    at, DX;  \
	ADDQ    R11, DX; \
	CMPQ    DX, R12; \
	CMOVQHI R12, DX; \
	BYTE    $0x0f; BYTE $0x0d; BYTE $0x0a

// GATHER2 loads two 8-byte blocks into x.
#define GATHER2(x) \
	VMOVQ   (SI), x;            \
	VMOVHPD (SI)(R9*1), x, x;   \
	LEAQ    (SI)(R9*2), SI

// GATHER4 loads four 4-byte blocks into x. R10 is three strides.
#define GATHER4(x) \
	VMOVD   (SI), x;                \
	VPINSRD $1, (SI)(R9*1), x, x;   \
	VPINSRD $2, (SI)(R9*2), x, x;   \
	VPINSRD $3, (SI)(R10*1), x, x;  \
	LEAQ    (SI)(R9*4), SI

// STORELINE writes X0 to X3 as 64 consecutive bytes.
#define STORELINE \
	CLAIM((DI));                \
	VINSERTI128 $1, X1, Y0, Y0; \
	VINSERTI128 $1, X3, Y2, Y2; \
	VMOVDQU     Y0, (DI);       \
	VMOVDQU     Y2, 32(DI);     \
	ADDQ        $64, DI

// func gatherLines(dst, src unsafe.Pointer, srcStride, block, lines int)
TEXT ·gatherLines(SB), NOSPLIT, $0-40
	MOVQ dst+0(FP), DI
	MOVQ src+8(FP), SI
	MOVQ srcStride+16(FP), R9
	MOVQ block+24(FP), AX
	MOVQ lines+32(FP), CX
	LEAQ (R9)(R9*2), R10
	MOVQ $AHEAD, R11
	MOVQ CX, R12
	SHLQ $6, R12
	LEAQ -1(DI)(R12*1), R12
	CMPQ AX, $8
	JLT  four
	JGT  sixteen

	PCALIGN $32

eight:
	GATHER2(X0)
	GATHER2(X1)
	GATHER2(X2)
	GATHER2(X3)
	STORELINE
	DECQ CX
	JNZ  eight
	VZEROUPPER
	RET

four:
	GATHER4(X0)
	GATHER4(X1)
	GATHER4(X2)
	GATHER4(X3)
	STORELINE
	DECQ CX
	JNZ  four
	VZEROUPPER
	RET

sixteen:
	VMOVDQU (SI), X0
	VMOVDQU (SI)(R9*1), X1
	VMOVDQU (SI)(R9*2), X2
	VMOVDQU (SI)(R10*1), X3
	LEAQ    (SI)(R9*4), SI
	STORELINE
	DECQ    CX
	JNZ     sixteen
	VZEROUPPER
	RET

// func copyWide(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, block, count int)
TEXT ·copyWide(SB), NOSPLIT, $0-48
	MOVQ dst+0(FP), DI
	MOVQ dstStride+8(FP), R8
	MOVQ src+16(FP), SI
	MOVQ srcStride+24(FP), R9
	MOVQ block+32(FP), BX
	MOVQ count+40(FP), CX

	// A destination with gaps is claimed only as it is written.
	XORL  R11, R11
	MOVQ  $-1, R12
	CMPQ  R8, BX
	JNE   choose
	MOVQ  $AHEAD, R11
	MOVQ  CX, R12
	IMULQ BX, R12
	LEAQ  -1(DI)(R12*1), R12

choose:
	SUBQ $32, BX // where a block's last 32 bytes start
	JZ   one
	CMPQ BX, $32
	JGT  many

	PCALIGN $32

two:
	CLAIM((DI))
	VMOVDQU (SI), Y0
	VMOVDQU (SI)(BX*1), Y1
	VMOVDQU Y0, (DI)
	VMOVDQU Y1, (DI)(BX*1)
	ADDQ    R9, SI
	ADDQ    R8, DI
	DECQ    CX
	JNZ     two
	VZEROUPPER
	RET

one:
	CLAIM((DI))
	VMOVDQU (SI), Y0
	VMOVDQU Y0, (DI)
	ADDQ    R9, SI
	ADDQ    R8, DI
	DECQ    CX
	JNZ     one
	VZEROUPPER
	RET

many:
	SUBQ $32, BX // where a block's last 64 bytes start

block:
	XORL AX, AX

line:
	CLAIM((DI)(AX*1))
	VMOVDQU (SI)(AX*1), Y0
	VMOVDQU 32(SI)(AX*1), Y1
	VMOVDQU Y0, (DI)(AX*1)
	VMOVDQU Y1, 32(DI)(AX*1)
	ADDQ    $64, AX
	CMPQ    AX, BX
	JLT     line
	CLAIM((DI)(BX*1))
	VMOVDQU (SI)(BX*1), Y0
	VMOVDQU 32(SI)(BX*1), Y1
	VMOVDQU Y0, (DI)(BX*1)
	VMOVDQU Y1, 32(DI)(BX*1)
	ADDQ    R9, SI
	ADDQ    R8, DI
	DECQ    CX
	JNZ     block
	VZEROUPPER
	RET
