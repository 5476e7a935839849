#include "textflag.h"

TEXT ·Line(SB), NOSPLIT, $0-8
	MOVD address+0(FP), R0
	PRFM (R0), PLDL1KEEP
	RET

TEXT ·Lines(SB), NOSPLIT, $0-16
	MOVD first+0(FP), R0
	MOVD second+8(FP), R1
	PRFM (R0), PLDL1KEEP
	PRFM (R1), PLDL1KEEP
	RET

TEXT ·Texts(SB), NOSPLIT, $0-24
	MOVD first+0(FP), R0
	MOVD stride+8(FP), R1
	MOVD n+16(FP), R2
	B    test

next:
	LDP  (R0), (R3, R4)
	PRFM (R3), PLDL1KEEP
	ADD  R4, R3
	SUB  $1, R3
	PRFM (R3), PLDL1KEEP
	ADD  R1, R0

test:
	SUBS $1, R2
	BGE  next
	RET
