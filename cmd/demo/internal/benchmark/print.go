package benchmark

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/weir/weir/bench"
)

// printer writes runs as they come in JSON, or gathers them for a table.
type printer struct {
	out  io.Writer
	json bool
	// series holds the runs of each workload and engine, in order of first appearance.
	series [][]run
}

func (r run) eventsPerSecond() float64 { return float64(r.events) / max(r.Wall, 1).Seconds() }

func (r run) cpuPerEvent() float64 { return float64(r.CPU) / float64(r.events) }

func (r run) isGo() bool { return r.engine == bench.Weir || r.engine == bench.Loop }

func (p *printer) add(r run) error {
	if p.json {
		return json.NewEncoder(p.out).Encode(struct {
			Workload        string       `json:"workload"`
			Engine          bench.Engine `json:"engine"`
			Events          int64        `json:"events"`
			Rows            int64        `json:"rows"`
			Checksum        string       `json:"checksum"`
			Seconds         float64      `json:"seconds"`
			CPUSeconds      float64      `json:"cpu_seconds"`
			EventsPerSecond float64      `json:"events_per_second"`
			CPUPerEvent     float64      `json:"cpu_ns_per_event"`
			Allocations     uint64       `json:"allocations,omitempty"`
			AllocatedBytes  uint64       `json:"allocated_bytes,omitempty"`
			PeakMemory      int64        `json:"peak_memory_bytes,omitempty"`
			Parallelism     int          `json:"parallelism,omitempty"`
		}{r.workload, r.engine, r.events, r.Rows, fmt.Sprintf("%016x", r.Checksum), r.Wall.Seconds(), r.CPU.Seconds(),
			r.eventsPerSecond(), r.cpuPerEvent(), r.Allocations, r.AllocatedBytes, r.peakMemory, r.parallelism})
	}
	i := slices.IndexFunc(p.series, func(runs []run) bool { return runs[0].workload == r.workload && runs[0].engine == r.engine })
	if i < 0 {
		i, p.series = len(p.series), append(p.series, nil)
	}
	p.series[i] = append(p.series[i], r)
	return nil
}

func (p *printer) table() error {
	if len(p.series) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "workload\tengine\tevents\tM events/s\tWeir's ratio\twall s\tCPU s\tCPU ns/event\tallocs/event\tpeak MB\trows\tchecksum\t")
	var weir run
	var notes strings.Builder
	for _, runs := range p.series {
		slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(a.Wall, b.Wall) })
		r, ratio, allocations, peak := runs[len(runs)/2], "", "", ""
		if r.engine == bench.Weir {
			weir = r
		} else if weir.workload == r.workload {
			ratio = fmt.Sprintf("%.2fx", weir.eventsPerSecond()/r.eventsPerSecond())
		}
		if r.engine == flink {
			fmt.Fprintf(&notes, "%s on flink: parallelism %d was the faster; start-up is not timed.\n", r.workload, r.parallelism)
		}
		if r.capped {
			fmt.Fprintf(&notes, "%s on flink: only %d events, as the full size would take minutes; --events sets one size for all.\n", r.workload, r.events)
		}
		if r.isGo() {
			allocations = fmt.Sprintf("%.4f", float64(r.Allocations)/float64(r.events))
		}
		if r.peakMemory > 0 {
			peak = fmt.Sprintf("%.0f", float64(r.peakMemory)/1e6)
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%.2f\t%s\t%.3f\t%.3f\t%.1f\t%s\t%s\t%d\t%016x\t\n",
			r.workload, r.engine, r.events, r.eventsPerSecond()/1e6, ratio, r.Wall.Seconds(), r.CPU.Seconds(), r.cpuPerEvent(), allocations, peak, r.Rows, r.Checksum)
	}
	if err := table.Flush(); err != nil || notes.Len() == 0 {
		return err
	}
	_, err := fmt.Fprint(p.out, "\n", notes.String())
	return err
}

func (p *printer) probe(probe bench.Probe, figures []bench.Figure) error {
	if p.json {
		return json.NewEncoder(p.out).Encode(struct {
			Probe   string         `json:"probe"`
			Figures []bench.Figure `json:"figures"`
		}{probe.Name, figures})
	}
	table := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s: %s\n", probe.Name, probe.Description)
	for _, figure := range figures {
		fmt.Fprintf(table, "  %s\t%.1f %s\n", figure.Name, figure.Value, figure.Unit)
	}
	return table.Flush()
}
