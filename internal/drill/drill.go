package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/jetstream"
	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/internal/wait"
)

const (
	pollEvery = 10 * time.Millisecond
	// A drill publishes up to 2,000 clicks a second.
	feedEvery, feedClicks = 50 * time.Millisecond, 100
)

// Settings describes a drill.
type Settings struct {
	// URL is the server's, and Name starts the names of all that the drill creates there.
	URL, Name string
	// Command starts a process that calls [Serve].
	Command []string
	// Partitions and Replicas are those of the input and the output.
	Partitions, Replicas int
	// Lease and CheckpointEvery are the group's.
	Lease, CheckpointEvery time.Duration
	// Log, if set, gets the workers' logs. It must be safe for concurrent use.
	Log io.Writer
}

func inputOf(drill string) string  { return drill + "-clicks" }
func outputOf(drill string) string { return drill + "-results" }

// Drill publishes clicks without pause, while its caller starts and disturbs
// the worker processes that count them. One goroutine drives it.
type Drill struct {
	settings Settings
	client   *jetstream.Client
	// observer looks at the output without the code under test.
	observer natsjs.JetStream
	workers  []*Process

	published atomic.Int64
	stopFeed  atomic.Bool
	cancel    context.CancelFunc
	fed       chan struct{}
	feedErr   error
}

// Start creates the streams and starts to publish. [Drill.Close] must follow.
func Start(ctx context.Context, settings Settings) (_ *Drill, err error) {
	if len(settings.Command) == 0 {
		return nil, errors.New("a drill needs a command that starts a worker")
	}
	d := &Drill{settings: settings, fed: make(chan struct{})}
	if d.client, d.observer, err = Connect(settings.URL); err != nil {
		return nil, err
	}
	input, replicas := d.Input(), jetstream.Replicas(settings.Replicas)
	err = errors.Join(d.client.CreateStream(ctx, input, settings.Partitions, replicas), d.client.CreateStream(ctx, d.Output(), settings.Partitions, replicas))
	var publisher *jetstream.Publisher[Click]
	if err == nil {
		publisher, err = jetstream.NewPublisher(ctx, d.client, input, payload.JSON[Click](), UserOf)
	}
	if err != nil {
		d.client.Close()
		d.observer.Conn().Close()
		return nil, err
	}
	ctx, d.cancel = context.WithCancel(ctx)
	go func() {
		defer close(d.fed)
		for ; d.feedErr == nil && !d.stopFeed.Load(); time.Sleep(feedEvery) {
			first := d.published.Add(feedClicks) - feedClicks
			d.feedErr = publisher.Publish(ctx, Clicks(int(first), feedClicks)...)
		}
	}()
	return d, nil
}

// Connect makes two connections: Weir's, which refuses a missing address, and a plain one.
func Connect(url string) (*jetstream.Client, natsjs.JetStream, error) {
	client, err := jetstream.Connect(url)
	if err != nil {
		return nil, nil, err
	}
	conn, err := nats.Connect(url, nats.MaxReconnects(-1))
	if err != nil {
		client.Close()
		return nil, nil, err
	}
	plain, err := natsjs.New(conn)
	return client, plain, err
}

// Input names the stream of clicks.
func (d *Drill) Input() string { return inputOf(d.settings.Name) }

// Output names the stream of results.
func (d *Drill) Output() string { return outputOf(d.settings.Name) }

// Close kills the workers that are left.
func (d *Drill) Close() {
	d.cancel()
	<-d.fed
	for _, p := range d.workers {
		p.Kill()
	}
	d.client.Close()
	d.observer.Conn().Close()
}

// AddWorkers starts worker processes.
func (d *Drill) AddWorkers(count int) ([]*Process, error) {
	s, before := d.settings, len(d.workers)
	for range count {
		p, err := startProcess(s.Command, orders{s.URL, s.Name, fmt.Sprint("w", len(d.workers)+1), s.Lease, s.CheckpointEvery}, s.Log)
		if err != nil {
			return nil, err
		}
		d.workers = append(d.workers, p)
	}
	return slices.Clone(d.workers[before:]), nil
}

// Await polls until a condition holds. It fails if a worker or the publisher does.
func (d *Drill) Await(ctx context.Context, what string, holds func() bool) error {
	for {
		done := holds()
		var err error
		for _, p := range d.workers {
			err = errors.Join(err, p.failure())
		}
		if wait.Closed(d.fed) {
			err = errors.Join(err, d.feedErr)
		}
		if err = cmp.Or(err, context.Cause(ctx)); err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		if done {
			return nil
		}
		time.Sleep(pollEvery)
	}
}

// AwaitSpread waits until these workers hold every partition once, in shares that differ by one at most.
func (d *Drill) AwaitSpread(ctx context.Context, workers ...*Process) error {
	partitions := d.settings.Partitions
	return d.Await(ctx, "an even spread", func() bool {
		var all []int
		for _, p := range workers {
			held := p.Held()
			if least := partitions / len(workers); len(held) < least || len(held) > least+1 {
				return false
			}
			all = append(all, held...)
		}
		slices.Sort(all)
		return len(all) == partitions && len(slices.Compact(all)) == partitions
	})
}

// AwaitOutput waits until each of the group's instances, or each that is named,
// has published a result that needed clicks which are not yet published.
func (d *Drill) AwaitOutput(ctx context.Context, partitions ...int) error {
	if partitions = slices.Clone(partitions); len(partitions) == 0 {
		for partition := range d.settings.Partitions {
			partitions = append(partitions, partition)
		}
	}
	now := timeOfClick(int(d.published.Load()))
	return d.Await(ctx, "new results", func() bool {
		limited, cancel := context.WithTimeout(ctx, 2*time.Second)
		defer cancel()
		output, err := d.observer.Stream(limited, d.Output())
		for ; err == nil && len(partitions) > 0; partitions = partitions[1:] {
			last, err := output.GetLastMsgForSubject(limited, fmt.Sprintf("%s.%d.*", d.Output(), partitions[0]))
			if err != nil {
				return false
			}
			if result, err := payload.JSON[pageTraffic]().Decode(last.Data); err != nil || !result.End.After(now) {
				return false
			}
		}
		return err == nil
	})
}

// Verdict compares a group's output with a single process's.
type Verdict struct {
	Clicks, Expected, Results int
	// Missing counts the expected results that the group lacks, and Surplus its repeated or wrong ones.
	Missing, Surplus int
}

// Exact reports whether the two outputs hold the same results, and some.
func (v Verdict) Exact() bool { return v.Expected > 0 && v.Missing == 0 && v.Surplus == 0 }

// Finish ends the input and waits for the workers. It then runs the same
// pipeline over the same input in this process, and compares the outputs.
func (d *Drill) Finish(ctx context.Context) (Verdict, error) {
	d.stopFeed.Store(true)
	<-d.fed
	if err := cmp.Or(d.feedErr, d.client.SealStream(ctx, d.Input())); err != nil {
		return Verdict{}, err
	}
	if err := d.Await(ctx, "the workers to finish", func() bool { return !slices.ContainsFunc(d.workers, (*Process).Running) }); err != nil {
		return Verdict{}, err
	}
	reference := d.settings.Name + "-reference"
	if err := d.client.CreateStream(ctx, reference, 1); err != nil {
		return Verdict{}, err
	}
	p := weir.New("reference")
	buildTraffic(p, d.client, d.Input(), reference)
	report, err := p.Run(ctx)
	if err != nil {
		return Verdict{}, err
	}
	v := Verdict{Clicks: int(d.published.Load())}
	if read := report.Operator("clicks").Out("out"); read != int64(v.Clicks) {
		return v, fmt.Errorf("%d clicks were published, but %d were read", v.Clicks, read)
	}
	balance := map[string]int{}
	if v.Expected, err = d.tally(ctx, reference, balance, -1); err != nil {
		return v, err
	}
	v.Results, err = d.tally(ctx, d.Output(), balance, +1)
	for _, count := range balance {
		v.Missing, v.Surplus = v.Missing+max(-count, 0), v.Surplus+max(count, 0)
	}
	return v, err
}

// tally adds sign to the balance of each message's body, and returns how many there are.
func (d *Drill) tally(ctx context.Context, name string, balance map[string]int, sign int) (count int, err error) {
	var stream natsjs.Stream
	if err := d.Await(ctx, "stream "+name, func() bool {
		stream, err = d.observer.Stream(ctx, name)
		return err == nil
	}); err != nil {
		return 0, err
	}
	consumer, err := stream.OrderedConsumer(ctx, natsjs.OrderedConsumerConfig{})
	if err != nil {
		return 0, err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return 0, err
	}
	defer messages.Stop()
	for ; count < int(stream.CachedInfo().State.Msgs); count++ {
		message, err := messages.Next(natsjs.NextContext(ctx))
		if err != nil {
			return count, err
		}
		balance[string(message.Data())] += sign
	}
	return count, nil
}
