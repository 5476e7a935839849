package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir/weir/connect/internal/broker"
)

const (
	// longPoll is how long a broker may hold a fetch, which a resumed partition has to wait for.
	longPoll = 100 * time.Millisecond
	// These limit a response, in bytes as the broker stores them. A larger batch comes whole.
	partitionBytes, responseBytes = 1 << 20, 16 << 20
)

// fetcher sorts what franz-go's consumer brings into a short queue for each partition. It polls only
// when the source needs a partition that has nothing, and pauses the others as they fill.
type fetcher struct {
	client *Client
	// conn is for all but consuming, so that no request of its own disturbs a fetch.
	conn     *kgo.Client
	topic    string
	skipLost bool

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	outages broker.Outages

	mu sync.Mutex
	// reader is the consumer, which only the source's actor replaces, and outdated says that it must.
	reader   *kgo.Client
	outdated bool
	cursors  []*cursor
	// added has the first position of each partition that the source has yet to hear of.
	added   []position
	failure error
}

// assign replaces the consumer by one that starts at the cursors.
func (f *fetcher) assign() (err error) {
	if f.reader != nil {
		f.reader.Close()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	offsets := map[int32]kgo.Offset{}
	for _, c := range f.cursors {
		c.paused = false
		if !c.ended() {
			offsets[c.partition] = kgo.NewOffset().At(c.Offset).WithEpoch(c.Epoch)
		}
	}
	f.outdated = false
	f.reader, err = kgo.NewClient(f.client.with(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{f.topic: offsets}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(longPoll), kgo.FetchMinBytes(1), kgo.MaxConcurrentFetches(-1), kgo.Rack(""),
		kgo.WithHooks(f), kgo.DialTLSConfig(nil), patientDialer(f.conn))...)
	return err
}

// news returns the partitions that were added since the last call, or why reading cannot go on.
func (f *fetcher) news() (added []position, failure error) {
	f.mu.Lock()
	added, failure, outdated := f.added, f.failure, f.outdated
	f.added = nil
	f.mu.Unlock()
	if failure == nil && outdated {
		failure = f.assign()
	}
	return added, failure
}

// poll waits a moment for records, unless ctx has ended.
func (f *fetcher) poll(ctx context.Context) {
	fetches := f.reader.PollFetches(nil) //nolint:staticcheck // nil takes what is there; a context that has ended takes nothing
	if len(fetches) == 0 {
		ctx, cancel := context.WithTimeout(ctx, longPoll)
		defer cancel()
		fetches = f.reader.PollFetches(ctx)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	// News of a cut in the log is listed after the records that have taken the lost ones' place.
	fetches.EachError(func(_ string, partition int32, err error) {
		for _, c := range f.cursors {
			if c.partition == partition || partition < 0 && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded) {
				f.refused(c, err)
			}
		}
	})
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for _, p := range topic.Partitions {
				if p.Partition >= 0 && p.HighWatermark > 0 {
					f.receive(f.cursors[p.Partition], topic.TopicID, p)
				}
			}
		}
	}
	for _, c := range f.cursors {
		f.throttle(c)
	}
}

func (f *fetcher) refused(c *cursor, err error) {
	loss, cut := errors.AsType[*kgo.ErrDataLoss](err)
	switch {
	case c.ended() || c.doubted || f.outdated:
	case cut:
		f.failure = cmp.Or(f.failure, f.truncated(c, loss.ResetTo))
	case isPermanent(err):
		f.failure = cmp.Or(f.failure, fmt.Errorf("read topic %q: %w", f.topic, discreet(err)))
	default:
		c.trouble, c.doubted = err, errors.Is(err, kerr.OffsetOutOfRange)
	}
}

func (f *fetcher) receive(c *cursor, id [16]byte, p kgo.FetchPartition) {
	switch {
	case c.ended() || c.doubted || f.outdated:
	case p.Err != nil && !errors.As(p.Err, new(*kerr.Error)):
		f.failure = cmp.Or(f.failure, fmt.Errorf("partition %d of topic %q is damaged after offset %d: %w", c.partition, f.topic, c.Offset, p.Err))
	case len(p.Records) == 0:
	case id != c.TopicID && id != [16]byte{}, p.Records[0].LeaderEpoch < c.Epoch && p.Records[0].LeaderEpoch >= 0:
		c.trouble, c.doubted = errors.New("the broker sent records of another topic, or of a former leader"), true
	default:
		c.push(p.Records)
	}
}

// take returns a partition's next chunk if it is ready, and so makes room for another.
func (f *fetcher) take(partition int) (next *chunk, state supply) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := f.cursors[partition]
	state = c.supply()
	if state == ready {
		next, c.chunks[0], c.chunks = c.chunks[0], nil, c.chunks[1:]
		c.held -= next.bytes
		f.throttle(c)
	}
	return next, state
}

func (f *fetcher) throttle(c *cursor) {
	if pause := c.full() || c.doubted; pause && !c.paused {
		c.paused = true
		f.reader.PauseFetchPartitions(map[string][]int32{f.topic: {c.partition}})
	} else if !pause && c.paused {
		c.paused = false
		f.reader.ResumeFetchPartitions(map[string][]int32{f.topic: {c.partition}})
	}
}

// OnBrokerConnect and OnBrokerE2E are hooks. They hear what the consumer keeps to itself: empty answers, and failures that it retries.
func (f *fetcher) OnBrokerConnect(from kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil {
		f.OnBrokerE2E(from, kmsg.Fetch.Int16(), kgo.BrokerE2E{WriteErr: err})
	}
}

func (f *fetcher) OnBrokerE2E(from kgo.BrokerMetadata, key int16, outcome kgo.BrokerE2E) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.cursors {
		switch {
		case key != kmsg.Fetch.Int16() || c.leader.broker != from.NodeID:
		case outcome.Err() != nil:
			f.refused(c, outcome.Err())
		// A full partition is left out of fetches, so their silence says nothing of a gap.
		case !c.full() && (c.Offset < c.stable || c.doubted):
			c.unserved++
		default:
			c.served()
		}
	}
}
