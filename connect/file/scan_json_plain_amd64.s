#include "go_asm.h"
#include "textflag.h"

// It needs only SSE2, which every amd64 processor has.
#define TEXTBASE SI
#define LAST     R8  // the last offset from which sixteen bytes can be loaded
#define MEMBER   DI  // the offset of the member
#define START    DX  // the offset of its value
#define END      CX  // the offset after its value, or after as much as has been read
#define PATTERN  BX
#define PATTERNS R9
#define COUNT    R11
#define SPANS    R10

#define SIXTEEN(name, eight) \
	DATA name<>+0(SB)/8, $eight; \
	DATA name<>+8(SB)/8, $eight; \
	GLOBL name<>(SB), RODATA|NOPTR, $16

SIXTEEN(twos, 0x0202020202020202)
SIXTEEN(spaces, 0x2020202020202020)
SIXTEEN(backslashes, 0x5c5c5c5c5c5c5c5c)
SIXTEEN(zeros, 0x3030303030303030)
SIXTEEN(nines, 0x0909090909090909)

// MATCH_LEAD compares sixteen bytes of the lead.
#define MATCH_LEAD(at) \
	MOVOU    at(TEXTBASE)(MEMBER*1), X0; \
	MOVOU    (pattern_mask+at)(PATTERN), X6; \
	MOVOU    (pattern_lead+at)(PATTERN), X7; \
	PAND     X6, X0; \
	PCMPEQB  X7, X0; \
	PMOVMSKB X0, AX; \
	CMPL     AX, $0xffff; \
	JNE      done

// SKIP_DIGITS moves END past one digit or more, and leaves the next byte in AX.
#define SKIP_DIGITS(again) \
	MOVQ     END, R13; \
again: \
	CMPQ     END, LAST; \
	JGT      done; \
	MOVOU    (TEXTBASE)(END*1), X0; \
	PSUBB    X4, X0; \
	MOVO     X0, X6; \
	PMINUB   X5, X6; \
	PCMPEQB  X6, X0; \
	PMOVMSKB X0, AX; \
	NOTL     AX; \
	BSFL     AX, AX; \
	ADDQ     AX, END; \
	CMPL     AX, $16; \
	JEQ      again; \
	CMPQ     END, R13; \
	JEQ      done; \
	MOVBLZX  (TEXTBASE)(END*1), AX

// MOVE_TO moves MEMBER to the offset in R12. Were it copied, each member would wait for the
// search for the end of the one before. A guess lets the processor run ahead.
#define MOVE_TO(guessed) \
	ADDQ pattern_width(PATTERN), MEMBER; \
	SUBQ MEMBER, R12; \
	JEQ  guessed; \
	ADDQ R12, pattern_width(PATTERN); \
	ADDQ R12, MEMBER; \
guessed:

// NEXT notes the value and goes on to the next member.
#define NEXT(kind) \
	MOVQ   pattern_span(PATTERN), AX; \
	IMUL3Q $span__size, AX, AX; \
	MOVQ   START, span_start(SPANS)(AX*1); \
	MOVQ   END, span_end(SPANS)(AX*1); \
	MOVB   $kind, span_kind(SPANS)(AX*1); \
	ADDQ   $pattern__size, PATTERN; \
	INCQ   COUNT; \
	JMP    member

TEXT ·readPlain(SB), NOSPLIT, $0-88
	MOVQ  s_base+0(FP), TEXTBASE
	MOVQ  s_len+8(FP), LAST
	SUBQ  $16, LAST
	MOVQ  i+16(FP), MEMBER
	MOVQ  patterns_base+24(FP), PATTERN
	MOVQ  patterns_len+32(FP), PATTERNS
	MOVQ  spans_base+48(FP), SPANS
	XORL  COUNT, COUNT
	MOVOU twos<>(SB), X1
	MOVOU spaces<>(SB), X2
	MOVOU backslashes<>(SB), X3
	MOVOU zeros<>(SB), X4
	MOVOU nines<>(SB), X5

member:
	CMPQ COUNT, PATTERNS
	JGE  done
	MOVQ pattern_size(PATTERN), R12
	LEAQ (MEMBER)(R12*1), START
	CMPQ START, LAST
	JGE  done
	MATCH_LEAD(0)
	CMPQ R12, $16
	JGT  longLead

value:
	MOVBLZX (TEXTBASE)(START*1), R12
	CMPL    R12, $'"'
	JNE     unquoted
	INCQ    START
	MOVQ    START, END

text:
	// XOR with 2 moves the quote next to the control characters, so one comparison finds both.
	MOVOU    (TEXTBASE)(END*1), X0
	MOVO     X0, X7
	PXOR     X1, X0
	PCMPEQB  X3, X7
	MOVO     X0, X6
	PMINUB   X2, X6
	PCMPEQB  X6, X0
	POR      X7, X0
	PMOVMSKB X0, AX
	BSFL     AX, AX
	JNE      textEnd
	ADDQ     $16, END
	CMPQ     END, LAST
	JLE      text
	JMP      done

textEnd:
	ADDQ AX, END
	CMPB (TEXTBASE)(END*1), $'"'
	JNE  done
	LEAQ 1(END), R12
	MOVE_TO(afterText)
	NEXT(const_kindText)

unquoted:
	CMPL R12, $'9'
	JHI  word
	MOVQ START, END
	CMPL R12, $'-'
	JNE  unsigned
	INCQ END

unsigned:
	SKIP_DIGITS(whole)

	// Only a lone zero may lead.
	CMPB (TEXTBASE)(R13*1), $'0'
	JNE  fraction
	INCQ R13
	CMPQ END, R13
	JNE  done

fraction:
	CMPL AX, $'.'
	JNE  exponent
	INCQ END
	SKIP_DIGITS(decimals)

exponent:
	ORL  $0x20, AX
	CMPL AX, $'e'
	JEQ  done
	MOVQ END, R12
	MOVE_TO(afterNumber)
	NEXT(const_kindNumber)

word:
	MOVL (TEXTBASE)(START*1), AX
	CMPL AX, $0x6c6c756e // null
	JEQ  null
	LEAQ 4(START), END
	CMPL AX, $0x65757274 // true
	JEQ  boolean
	CMPL AX, $0x736c6166 // fals
	JNE  done
	CMPB (TEXTBASE)(END*1), $'e'
	JNE  done
	INCQ END

boolean:
	MOVQ END, MEMBER
	NEXT(const_kindBool)

null:
	MOVQ START, END
	LEAQ 4(START), MEMBER
	NEXT(const_kindNull)

longLead:
	MATCH_LEAD(16)
	JMP value

done:
	MOVQ MEMBER, next+72(FP)
	MOVQ COUNT, count+80(FP)
	RET
