//go:build !portable

#include "textflag.h"

// func offStack(p *byte) *byte
TEXT ·offStack(SB), NOSPLIT, $0-16
	MOVD p+0(FP), R0
	LDP  (g), (R1, R2) // the stack's low and high bounds
	MOVD RSP, R3
	CMP  R1, R3
	BLO  refuse
	CMP  R2, R3
	BHS  refuse
	CMP  R1, R0
	BLO  done
	CMP  R2, R0
	BHS  done

refuse:
	MOVD ZR, R0

done:
	MOVD R0, ret+8(FP)
	RET
