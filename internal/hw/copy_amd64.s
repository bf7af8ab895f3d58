//go:build !race && !portable

#include "textflag.h"

// How far ahead owningCopy asks for the lines that it will write.
#define AHEAD 1024

// PREFETCHW offset(DI), which the assembler lacks.
#define OWN(offset) BYTE $0x0f; BYTE $0x0d; BYTE $0x8f; LONG $(offset)

#define ROUND(store) \
	VMOVDQU (SI), Y0   \
	VMOVDQU 32(SI), Y1 \
	VMOVDQU 64(SI), Y2 \
	VMOVDQU 96(SI), Y3 \
	store   Y0, (DI)   \
	store   Y1, 32(DI) \
	store   Y2, 64(DI) \
	store   Y3, 96(DI) \
	ADDQ    $128, SI   \
	ADDQ    $128, DI   \
	SUBQ    $128, CX

TEXT ·stringCopy(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), CX
	REP; MOVSB
	RET

TEXT ·owningCopy(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), CX
	JMP  test

own:
	OWN(AHEAD)
	OWN(AHEAD+64)

round:
	ROUND(VMOVDQA)

test:
	CMPQ  CX, $AHEAD // the lines past the end may be another core's to use
	JG    own
	TESTQ CX, CX
	JNZ   round
	VZEROUPPER
	RET

TEXT ·bypassingCopy(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), CX
	JMP  test

round:
	ROUND(VMOVNTDQ)

test:
	TESTQ CX, CX
	JNZ   round
	SFENCE
	VZEROUPPER
	RET

TEXT ·ownLines(SB), NOSPLIT, $0-24
	MOVQ dst_base+0(FP), DI
	MOVQ dst_len+8(FP), CX

line:
	OWN(0)
	ADDQ $64, DI
	SUBQ $64, CX
	JG   line
	RET
