// Package weir builds and runs stream pipelines inside a Go program.
//
// A [Pipeline] is a graph of operators joined by typed streams. Tuples come in
// through a source ([From], [FromSlice], [NewFeed] and others), pass through
// operators (package ops has the standard ones, [NewOperator] makes your own)
// and leave through a sink ([To], [ToFunc] and others). Building never panics:
// [Pipeline.Check] and [Pipeline.Start] report every fault together. A stream
// that nothing reads is no fault; the report counts its tuples.
//
// # Where to look
//
//   - To build and run: [New], the From and To functions, [EventTime], [Errors], [Run] and [Report].
//   - To write an operator: [NewOperator], [NewInput], [NewOutput], [NewState],
//     [NewKeyedState], [NewTimers], [NewAlarm] and [NewWindow].
//   - To write a connector: [Source], [Sink] and the optional interfaces that they name.
//   - To match the speed of the standard operators, which few need to:
//     [Input.OnBatch], [ShardByKey], [Summarize], [Fold], [Shards] and [Partitions].
//
// # Handlers
//
// Each operator is an actor. Its handlers run one at a time, so they need no
// lock, and a slow operator holds back those before it. A tuple may be shared
// with other operators, so a handler must not change what it points to.
//
// A handler that panics or returns an error has its submissions and its [State]
// taken back. The actor restarts and gets the same tuple again. After three
// attempts the tuple goes to the error output ([Errors]), or fails the run if
// nothing is connected there.
//
// A pipeline logs nothing, not even these restarts, unless it is built [WithSlog]
// or [WithLogger]. [Report.Restarts] lists them either way.
//
// # Event time
//
// [EventTime] gives each tuple a time and the stream a watermark; both follow
// the tuples through all later operators. Where the API passes them as int64,
// they are nanoseconds since the Unix epoch.
//
// # Stopping
//
// A run ends by itself once its sources have. There are three ways to end it sooner:
//
//   - [Run.Suspend] saves a checkpoint, from which the next run goes on. A service stops this way.
//   - [Run.Drain] ends the input and flushes the windows. The job is then finished for good.
//   - Ending the context of [Pipeline.Start] saves and flushes nothing, like a crash.
package weir
