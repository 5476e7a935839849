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

TEXT ·hintSpans(SB), NOSPLIT, $0-32
	MOVQ firsts_base+0(FP), AX
	MOVQ firsts_len+8(FP), CX
	MOVQ last+24(FP), DX
	LEAQ (AX)(CX*8), CX
	JMP  test

next:
	MOVQ       (AX), BX
	PREFETCHT0 (BX)
	PREFETCHT0 (BX)(DX*1)
	ADDQ       $8, AX

test:
	CMPQ AX, CX
	JCS  next
	RET
