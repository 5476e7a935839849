package kafka

// SourceOption changes how [NewSource] reads.
type SourceOption func(*sourceSettings)

type sourceSettings struct {
	group     string
	stopAtEnd bool
	skipLost  func(loss error)
	// attach is a func(T, Metadata) T.
	attach any
}

// ConsumerGroup commits the offsets to a group after each checkpoint, for lag
// monitors. The source neither joins the group nor resumes from it, and the
// group must have no members.
func ConsumerGroup(name string) SourceOption { return func(s *sourceSettings) { s.group = name } }

// StopAtEnd ends the source after the committed records that the topic held when it was first opened.
// It waits for the transactions that were open then, since committed records may lie behind them.
func StopAtEnd() SourceOption { return func(s *sourceSettings) { s.stopAtEnd = true } }

// SkipLost calls tell with an [ErrPositionLost] that would have failed the run,
// and reading goes on at the oldest record that is left. With nil, nothing is skipped.
func SkipLost(tell func(loss error)) SourceOption {
	return func(s *sourceSettings) { s.skipLost = tell }
}

// SinkOption changes how [NewSink] writes.
type SinkOption func(*sinkSettings)

type sinkSettings struct {
	writer string
	// key is a func(T) string, and metadata a func(T) (Metadata, error).
	key, metadata     any
	repeatUnconfirmed bool
}

// Key gives each record's key, which picks its partition as in Kafka's own
// client. Records without a key all go to partition 0.
func Key[T any](key func(T) string) SinkOption { return func(s *sinkSettings) { s.key = key } }

// WriterName names the sink among those that write to the topic; the default is
// "out". Of two with one name, the later fences the earlier. The sink's
// transactional id and its consumer group are both "weir.TOPIC.NAME".
func WriterName(name string) SinkOption { return func(s *sinkSettings) { s.writer = name } }

// RepeatUnconfirmed lets a run resume after the brokers have forgotten how far
// it wrote, which they do after offsets.retention.minutes of downtime. The
// output in the last checkpoint is then published, perhaps for the second time.
func RepeatUnconfirmed() SinkOption { return func(s *sinkSettings) { s.repeatUnconfirmed = true } }
