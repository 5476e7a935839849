package ops

import (
	"github.com/weir/weir"
	"github.com/weir/weir/internal/graph"
)

// showKeys lets the live page sample the keys of the input that the operator was given last.
func showKeys[K comparable, T any](op *weir.Operator, key func(T) K) {
	inputs := declared(op).Inputs
	graph.KeyedBy(inputs[len(inputs)-1], key)
}

// countLate counts a tuple that came behind the watermark, and shows it to the live page.
func countLate[T any](op *weir.Operator, count weir.Counter, tuple T, time, watermark int64) {
	count.Add(1)
	if watcher := declared(op).Watcher(); watcher != nil {
		watcher.Late(declared(op), tuple, time, watermark)
	}
}

// showWindows lets the live page read a key's open windows.
func showWindows[K comparable, R any](op *weir.Operator, read func(K) ([]Result[K, R], error)) {
	graph.AddPeek(declared(op), "open windows", func(key K) (values []graph.Peeked, err error) {
		results, err := read(key)
		for _, r := range results {
			values = append(values, graph.Peeked{Start: r.Start, End: r.End, Value: r.Value})
		}
		return values, err
	})
}
