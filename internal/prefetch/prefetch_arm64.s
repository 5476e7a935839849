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

TEXT ·hintSpans(SB), NOSPLIT, $0-32
	MOVD firsts_base+0(FP), R0
	MOVD firsts_len+8(FP), R1
	MOVD last+24(FP), R2
	CBZ  R1, done

next:
	MOVD.P 8(R0), R3
	ADD    R2, R3, R4
	PRFM   (R3), PLDL1KEEP
	PRFM   (R4), PLDL1KEEP
	SUB    $1, R1
	CBNZ   R1, next

done:
	RET
