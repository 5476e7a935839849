package live

import (
	"github.com/weir/weir/internal/graph"
)

// cardView is the figures of a card's operators, added up.
type cardView struct {
	Name   string `json:"name"`
	Kind   string `json:"kind"`
	Source bool   `json:"source"`
	Sink   bool   `json:"sink"`
	// In and Out count the rows that pass through, and Read those of a source, readable or not. Rate is that of In, or of Read.
	In   int64   `json:"in"`
	Out  int64   `json:"out"`
	Read int64   `json:"read"`
	Rate float64 `json:"rate"`
	// Paced says that the rate is the one at which the rows are taken from a queue further on.
	Paced    bool `json:"paced"`
	Finished bool `json:"finished"`

	Late     int64            `json:"late"`
	Failed   int64            `json:"failed"`
	Dropped  map[string]int64 `json:"dropped"`
	Restarts int64            `json:"restarts"`

	Keys    int64    `json:"keys"`
	Memory  int64    `json:"memory"`
	Disk    int64    `json:"disk"`
	HotKeys []hotKey `json:"hotKeys,omitempty"`
	HasKeys bool     `json:"hasKeys"`

	Ports []portView `json:"ports,omitempty"`
}

type portView struct {
	Name    string `json:"name"`
	Input   bool   `json:"input"`
	Type    string `json:"type"`
	Mode    string `json:"mode"`
	Rows    int64  `json:"rows"`
	Queued  int    `json:"queued"`
	Credits int    `json:"credits"`
}

func (m *meter) describeCard(c *card, restarts restartList) cardView {
	v := cardView{Name: c.name, Kind: c.kind, Source: len(c.inputs) == 0, Sink: m.isSink(c), Finished: true, Dropped: map[string]int64{}, HasKeys: c.hasKeys()}
	in, out := m.rowPorts(c)
	v.In, v.Rate = m.total(in)
	v.Out, _ = m.total(out)
	if v.Source {
		v.Read, v.Rate = m.total(m.readPorts(c, isByteStream))
	}
	for _, op := range c.operators {
		a := m.activities[op]
		v.Finished, v.Paced = v.Finished && a.Finished, v.Paced || m.pace(op).estimated
		v.Late, v.Failed = v.Late+a.Late, v.Failed+a.Failed
		v.Keys, v.Memory, v.Disk = max(v.Keys, a.Keys), v.Memory+max(a.StateBytes-a.OnDisk, 0), v.Disk+a.OnDisk
		for reason, count := range a.Dropped {
			v.Dropped[reason] += count
		}
		if restarts.hasBadInput[a.Name] {
			v.Restarts += restarts.listed[a.Name]
		} else {
			v.Restarts += a.Restarts
		}
	}
	for _, input := range c.inputs {
		port, queue := m.describePort(&input.Port, input.Mode.String()), m.queues[input]
		port.Input, port.Queued, port.Credits = true, queue.Queued, queue.Credits
		v.Ports = append(v.Ports, port)
	}
	for _, output := range c.outputs {
		v.Ports = append(v.Ports, m.describePort(&output.Port, output.Mode.String()))
	}
	return v
}

func (m *meter) describePort(port *graph.Port, mode string) portView {
	v := portView{Name: m.portName(port), Type: port.Type.String(), Mode: mode, Rows: m.gauges[port].count()}
	if v.Type == "any" {
		v.Type = port.GoType.String()
	}
	return v
}
