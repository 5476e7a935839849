package file

import (
	"context"
	"time"

	"github.com/weir/weir/internal/pump"
)

// pipe is an input that can be read only once. It says when it has kept the source waiting too long.
type pipe struct {
	pump *pump.Pump
	ctx  context.Context
	idle func(bool)
	// credit is how much longer it may keep the source waiting before it is idle.
	credit time.Duration
}

// pipeCredit is the most credit that a pipe has, and what a full chunk earns it.
// So a file that is piped in keeps its turn, and a trickle holds no other input up.
const pipeCredit = time.Second

func (p *pipe) bind(ctx context.Context, idle func(bool)) {
	p.ctx, p.idle, p.credit = ctx, idle, pipeCredit
}

func (p *pipe) Read(into []byte) (int, error) {
	if !p.pump.Ready() && !p.await() {
		return 0, p.ctx.Err()
	}
	data, err := p.pump.Take(len(into))
	p.credit = min(p.credit+time.Duration(len(data))*pipeCredit/pump.ChunkSize, pipeCredit)
	return copy(into, data), err
}

// await spends the credit, and then waits as an idle input. It fails only when the context ends.
func (p *pipe) await() bool {
	deadline := time.Now().Add(p.credit)
	ready := p.ready(deadline)
	p.credit = max(time.Until(deadline), 0)
	if ready {
		return true
	}
	p.idle(true)
	defer p.idle(false)
	return p.pump.Wait(p.ctx, nil)
}

func (p *pipe) ready(deadline time.Time) bool {
	wait := time.Until(deadline)
	return p.pump.Ready() || wait > 0 && p.pump.Wait(p.ctx, time.After(wait))
}

func (p *pipe) Close() error {
	p.pump.Close()
	return nil
}
