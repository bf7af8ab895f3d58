//go:build !portable && !race

#include "textflag.h"

// The operands come in the order of the other kernels', so a sum of two NaNs keeps the same one.
#define STEP(at, add) \
	VMOVDQU at(DX), Y0;     \
	add     at(SI), Y0, Y0; \
	VMOVDQU Y0, at(DI)

#define INTO(add) \
	MOVQ dst+0(FP), DI;    \
	MOVQ a+8(FP), DX;      \
	MOVQ b+16(FP), SI;     \
	MOVQ bytes+24(FP), CX; \
	PCALIGN $32;           \
four:                      \
	STEP(0, add);          \
	STEP(32, add);         \
	STEP(64, add);         \
	STEP(96, add);         \
	ADDQ $128, DI;         \
	ADDQ $128, DX;         \
	ADDQ $128, SI;         \
	SUBQ $128, CX;         \
	JGT  four;             \
	VZEROUPPER;            \
	RET

TEXT ·sumInto32(SB), NOSPLIT, $0-32
	INTO(VPADDD)

TEXT ·sumInto64(SB), NOSPLIT, $0-32
	INTO(VPADDQ)

TEXT ·sumIntoFloat32(SB), NOSPLIT, $0-32
	INTO(VADDPS)

TEXT ·sumIntoFloat64(SB), NOSPLIT, $0-32
	INTO(VADDPD)
