package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
)

// Probe measures something other than a workload's throughput.
type Probe struct {
	// Name is one word, such as "latency".
	Name string
	// Description says what is measured.
	Description string
	// Run takes the measurement.
	Run func(context.Context) ([]Figure, error)
}

// Figure is one number from a [Probe].
type Figure struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit"`
}

// Probes lists every probe.
func Probes() []Probe {
	return []Probe{
		{"latency", "one tuple through four idle operators", measureLatency},
		{"feed", "an acknowledged send to a durable feed, against a bare append and sync", measureFeed},
		{"results", "from the event that closes a window to its results, at 1,000 events a second", measureResultLatency},
		{"cores", "a costly ParallelMap on one core and on all", measureCores},
		{"idle", "CPU used by a pipeline with no input", measureIdle},
		{"startup", "building, starting and stopping a small pipeline", measureStartup},
		{"growth", "cost per event as the input grows, and with a watermark after every event", measureGrowth},
		{"scattered", "the keyed workloads with keys spread over all of int64", measureScattered},
		{"keys", "O1 and O2 with struct keys, scattered ids and skew", measureKeys},
		{"rate", "CPU per event at one event a millisecond and at 1,000", measureRate},
		{"checkpoint", "checkpoints of a million 36-byte keys, when all change and when few do", measureCheckpoints},
		{"spill", "what a limit on state memory costs while the state fits, and when it is many times too large", measureSpilling},
		{"budget", "the peak of memory until a state budget of 100 MB refuses the run", measureBudget},
		{"uneven", "the state held for two sources, when one is hours ahead in event time", measureUneven},
	}
}

func inUnit(name string, d, unit time.Duration) Figure {
	return Figure{name, float64(d) / float64(unit), unit.String()[1:]}
}

// percentile sorts the samples.
func percentile(samples []time.Duration, share float64) time.Duration {
	slices.Sort(samples)
	return samples[int(share*float64(len(samples)-1))]
}

// chain is a running pipeline of four operators between a feed and a callback.
type chain struct {
	feed     *weir.Feed[time.Time]
	run      *weir.Run
	crossing chan time.Duration
}

func startChain(ctx context.Context) (*chain, error) {
	p := weir.New("chain")
	c := &chain{feed: weir.NewFeed[time.Time](p), crossing: make(chan time.Duration, 1)}
	stream := c.feed.Stream()
	for range 4 {
		stream = ops.Map(stream, func(sent time.Time) time.Time { return sent })
	}
	weir.ToFunc(stream, func(_ context.Context, sent time.Time) error {
		c.crossing <- time.Since(sent)
		return nil
	})
	var err error
	c.run, err = p.Start(ctx)
	return c, err
}

// cross sends one tuple and returns how long it took to reach the callback.
func (c *chain) cross(ctx context.Context) (time.Duration, error) {
	if err := c.feed.Send(ctx, time.Now()); err != nil {
		return 0, err
	}
	select {
	case took := <-c.crossing:
		return took, nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (c *chain) stop(ctx context.Context) error {
	_, err := c.run.Drain(ctx)
	return err
}

func measureLatency(ctx context.Context) ([]Figure, error) {
	c, err := startChain(ctx)
	if err != nil {
		return nil, err
	}
	samples := make([]time.Duration, 2000)
	for i := 0; i < len(samples) && err == nil; i++ {
		// Long enough for every goroutine, and the threads under them, to go to sleep.
		time.Sleep(200 * time.Microsecond)
		samples[i], err = c.cross(ctx)
	}
	var figures []Figure
	for _, share := range []float64{0.5, 0.9, 0.99, 0.999} {
		figures = append(figures, inUnit(fmt.Sprintf("p%.4g", 100*share), percentile(samples, share), time.Microsecond))
	}
	return figures, errors.Join(err, c.stop(ctx))
}

func measureIdle(ctx context.Context) ([]Figure, error) {
	c, err := startChain(ctx)
	if err != nil {
		return nil, err
	}
	_, crossErr := c.cross(ctx)
	time.Sleep(100 * time.Millisecond)
	before, beforeErr := processCPU()
	time.Sleep(time.Second)
	after, afterErr := processCPU()
	return []Figure{inUnit("CPU in one second", after-before, time.Millisecond)}, errors.Join(crossErr, beforeErr, afterErr, c.stop(ctx))
}

func measureStartup(ctx context.Context) ([]Figure, error) {
	samples := make([]time.Duration, 101)
	for i := range samples {
		began := time.Now()
		c, err := startChain(ctx)
		if err != nil {
			return nil, err
		}
		_, err = c.cross(ctx)
		if err = errors.Join(err, c.stop(ctx)); err != nil {
			return nil, err
		}
		samples[i] = time.Since(began)
	}
	return []Figure{inUnit("p50", percentile(samples, 0.5), time.Millisecond), inUnit("p90", percentile(samples, 0.9), time.Millisecond)}, nil
}
