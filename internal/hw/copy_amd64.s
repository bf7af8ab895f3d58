//go:build !race && !portable

#include "textflag.h"

TEXT ·stringCopy(SB), NOSPLIT, $0-48
	MOVQ dst_base+0(FP), DI
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), CX
	REP; MOVSB
	RET

// EACH_LINE copies a whole number of lines, and at least one. It leaves each in Y0 and Y1 for store.
#define EACH_LINE(store) \
	MOVQ    dst_base+0(FP), DI  \
	MOVQ    src_base+24(FP), SI \
	MOVQ    src_len+32(FP), CX  \
line:                           \
	VMOVDQU (SI), Y0            \
	VMOVDQU 32(SI), Y1          \
	store                       \
	ADDQ    $64, SI             \
	ADDQ    $64, DI             \
	SUBQ    $64, CX             \
	JNZ     line                \
	VZEROUPPER

#define VACATING  VMOVDQU Y0, (DI); VMOVDQU Y1, 32(DI); MOVB $0, (SI)
#define BYPASSING VMOVNTDQ Y0, (DI); VMOVNTDQ Y1, 32(DI)

TEXT ·vacatingCopy(SB), NOSPLIT, $0-48
	EACH_LINE(VACATING)
	RET

// dst starts on a line.
TEXT ·bypassingCopy(SB), NOSPLIT, $0-48
	EACH_LINE(BYPASSING)
	SFENCE
	RET
