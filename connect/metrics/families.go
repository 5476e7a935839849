package metrics

import "github.com/weir/weir"

// family is one metric name. Those that end in _total are counters, the others gauges.
type family struct {
	name, help string
	labels     []string
	read       func(*weir.Report, emitter)
}

type emitter func(value float64, labels ...string)

type (
	operator   = weir.OperatorReport
	input      = weir.InputReport
	checkpoint = weir.CheckpointReport
)

var families = []*family{
	perInput("tuples_in_total", "Tuples handled on an input port.", func(in input) float64 { return float64(in.Tuples) }),
	perInput("queue_batches", "Batches waiting on an input port.", func(in input) float64 { return float64(in.Queued) }),
	perInput("queue_capacity_batches", "Batches that may wait on an input port before its producers are held back.",
		func(in input) float64 { return float64(in.Credits) }),
	labelled("tuples_out_total", "Tuples submitted on an output port.", []string{"port"}, func(op operator, emit emitter) {
		for _, out := range op.Outputs {
			emit(float64(out.Tuples), out.Name)
		}
	}),
	labelled("tuples_dropped_total", "Tuples dropped on purpose.", []string{"reason"}, func(op operator, emit emitter) {
		for reason, count := range op.Dropped {
			emit(float64(count), reason)
		}
	}),
	perOperator("tuples_late_total", "Tuples that missed a window.", func(op operator) float64 { return float64(op.Late) }),
	perOperator("tuples_failed_total", "Tuples and firings sent to the error output.", func(op operator) float64 { return float64(op.Failed) }),
	perOperator("restarts_total", "Restarts of the operator, its shards and its partitions.", func(op operator) float64 { return float64(op.Restarts) }),
	perOperator("blocked_seconds_total", "Time spent waiting for room on the outputs.", func(op operator) float64 { return op.Blocked.Seconds() }),
	perOperator("partitions", "Live partition actors.", func(op operator) float64 { return float64(op.Partitions) }),
	perOperator("state_keys", "Keys held in state.", func(op operator) float64 { return float64(op.Keys) }),
	perOperator("state_panes", "Window panes held in state.", func(op operator) float64 { return float64(op.Panes) }),
	perOperator("state_bytes", "Estimated size of the state.", func(op operator) float64 { return float64(op.StateBytes) }),
	perOperator("state_disk_bytes", "The share of the state that is on disk.", func(op operator) float64 { return float64(op.OnDisk) }),
	perOperator("outage", "1 while a connector cannot reach its outside system.", func(op operator) float64 { return oneIf(op.Outage != "") }),
	perOperator("finished", "1 once the operator has handled all of its input.", func(op operator) float64 { return oneIf(op.Finished) }),
	perWatermark("watermark_timestamp_seconds", "The watermark, since the Unix epoch.", func(op operator) float64 { return unixSeconds(op.Watermark) }),
	perWatermark("watermark_delay_seconds", "How far the watermark trails the pipeline's clock.", func(op operator) float64 { return op.WatermarkDelay.Seconds() }),
	labelled("watermark_held_by", "1 for the input that holds the watermark back.", []string{"input"}, func(op operator, emit emitter) {
		if op.WaitingFor != "" {
			emit(1, op.WaitingFor)
		}
	}),
	perCheckpoint("checkpoints_total", "Checkpoints saved by this run.", func(c checkpoint) float64 { return float64(c.Saved) }),
	perCheckpoint("checkpoint_age_seconds", "Time since the latest checkpoint became durable.", func(c checkpoint) float64 { return c.Age.Seconds() }),
	perCheckpoint("checkpoint_duration_seconds", "Time that the latest checkpoint took.", func(c checkpoint) float64 { return c.Took.Seconds() }),
	perCheckpoint("checkpoint_pause_seconds", "Time that the sources waited for the latest checkpoint.", func(c checkpoint) float64 { return c.Paused.Seconds() }),
	perCheckpoint("checkpoint_outage", "1 while the checkpoint store cannot be reached.", func(c checkpoint) float64 { return oneIf(c.Outage != "") }),
	perCheckpoint("checkpoint_size_bytes", "Size of the latest checkpoint.", func(c checkpoint) float64 { return float64(c.Bytes) }),
}

// labelled makes a family whose labels are the operator's name and then those given.
func labelled(name, help string, labels []string, read func(operator, emitter)) *family {
	return &family{name, help, append([]string{"operator"}, labels...), func(report *weir.Report, emit emitter) {
		for _, op := range report.Operators {
			read(op, func(value float64, labels ...string) { emit(value, append([]string{op.Name}, labels...)...) })
		}
	}}
}

func perOperator(name, help string, value func(operator) float64) *family {
	return labelled(name, help, nil, func(op operator, emit emitter) { emit(value(op)) })
}

func perInput(name, help string, value func(input) float64) *family {
	return labelled(name, help, []string{"port"}, func(op operator, emit emitter) {
		for _, in := range op.Inputs {
			emit(value(in), in.Name)
		}
	})
}

// perWatermark leaves out operators without a finite watermark: zero would read as 1970, or as no delay.
func perWatermark(name, help string, value func(operator) float64) *family {
	return labelled(name, help, nil, func(op operator, emit emitter) {
		if !op.Watermark.IsZero() {
			emit(value(op))
		}
	})
}

func perCheckpoint(name, help string, value func(checkpoint) float64) *family {
	return &family{name, help, nil, func(report *weir.Report, emit emitter) {
		if !report.Checkpoints.At.IsZero() {
			emit(value(report.Checkpoints))
		}
	}}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
