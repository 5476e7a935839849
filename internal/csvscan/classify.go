package csvscan

import "github.com/weir/weir/internal/jsonscan"

// stride is how many bytes are classified at once.
const stride = 64

// classifyByWords looks at the first [stride] bytes of s. Delimiters has a bit for each delimiter, and stops one for each newline or quote.
func classifyByWords(s string, delimiter, newline byte) (delimiters, stops uint64) {
	const ones, lows, gather = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x0002040810204081
	zeros := func(w uint64) uint64 { return ^(w&lows + lows | w | lows) }
	for at := 0; at < stride; at += 8 {
		w := jsonscan.Word(s[at:])
		delimiters |= zeros(w^ones*uint64(delimiter)) * gather >> 56 << at
		stops |= (zeros(w^ones*uint64(newline)) | zeros(w^ones*'"')) * gather >> 56 << at
	}
	return delimiters, stops
}
