#include "textflag.h"

TEXT ·Line(SB), NOSPLIT, $0-8
	MOVQ       address+0(FP), AX
	PREFETCHT0 (AX)
	RET

TEXT ·Lines(SB), NOSPLIT, $0-16
	MOVQ       first+0(FP), AX
	MOVQ       second+8(FP), BX
	PREFETCHT0 (AX)
	PREFETCHT0 (BX)
	RET

TEXT ·Texts(SB), NOSPLIT, $0-24
	MOVQ first+0(FP), AX
	MOVQ stride+8(FP), BX
	MOVQ n+16(FP), CX
	JMP  test

next:
	MOVQ       (AX), SI
	MOVQ       8(AX), DI
	PREFETCHT0 (SI)
	PREFETCHT0 -1(SI)(DI*1)
	ADDQ       BX, AX

test:
	SUBQ $1, CX
	JGE  next
	RET
