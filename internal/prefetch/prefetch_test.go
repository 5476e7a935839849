package prefetch

import (
	"testing"
	"unsafe"
)

func TestLineChangesNothingAndNeverFaults(t *testing.T) {
	value := 7
	Line(unsafe.Pointer(&value))
	Line(nil)
	texts := []string{"", "text"}
	Texts(&texts[0], unsafe.Sizeof(""), len(texts))
	Texts(nil, 0, 0)
	Lines(nil, unsafe.Pointer(&value))
	if value != 7 {
		t.Errorf("the value became %d", value)
	}
}
