#include "textflag.h"

// SPREAD fills a register with the byte in AX. Like all here it needs only SSE2.
#define SPREAD(to) \
	IMUL3L $0x01010101, AX, AX; \
	MOVL   AX, to; \
	PSHUFD $0, to, to

// SIXTEEN adds the bits of the bytes from an offset on: delimiters to BX, and stops to DX.
#define SIXTEEN(at) \
	MOVOU    at(SI), X0; \
	MOVO     X0, X4; \
	MOVO     X0, X5; \
	PCMPEQB  X1, X0; \
	PCMPEQB  X2, X4; \
	PCMPEQB  X3, X5; \
	POR      X5, X4; \
	PMOVMSKB X0, AX; \
	PMOVMSKB X4, CX; \
	SHLQ     $at, AX; \
	SHLQ     $at, CX; \
	ORQ      AX, BX; \
	ORQ      CX, DX

TEXT ·classify(SB), NOSPLIT, $0-40
	MOVQ    s_base+0(FP), SI
	MOVBLZX delimiter+16(FP), AX
	SPREAD(X1)
	MOVBLZX newline+17(FP), AX
	SPREAD(X2)
	MOVL    $'"', AX
	SPREAD(X3)
	XORL    BX, BX
	XORL    DX, DX
	SIXTEEN(0)
	SIXTEEN(16)
	SIXTEEN(32)
	SIXTEEN(48)
	MOVQ    BX, delimiters+24(FP)
	MOVQ    DX, stops+32(FP)
	RET
