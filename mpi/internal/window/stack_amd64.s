//go:build !portable

#include "textflag.h"

// func offStack(p *byte) *byte
TEXT ·offStack(SB), NOSPLIT, $0-16
	MOVQ p+0(FP), AX
	MOVQ (TLS), CX
	MOVQ 0(CX), DX   // the stack's low bound
	MOVQ 8(CX), CX   // and its high one
	CMPQ SP, DX
	JCS  refuse
	CMPQ SP, CX
	JCC  refuse
	CMPQ AX, DX
	JCS  done
	CMPQ AX, CX
	JCC  done

refuse:
	XORL AX, AX

done:
	MOVQ AX, ret+8(FP)
	RET
