//go:build !portable

#include "textflag.h"

// func offStack(p *byte) *byte
TEXT ·offStack(SB), NOSPLIT, $0-16
	MOVQ p+0(FP), AX
	MOVQ (TLS), CX
	CMPQ AX, 0(CX)
	JCS  done
	CMPQ AX, 8(CX)
	JCC  done
	XORL AX, AX

done:
	MOVQ AX, ret+8(FP)
	RET
