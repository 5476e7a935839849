package live

import (
	"slices"
	"strings"

	"github.com/weir/weir/connect/live/internal/layout"
	"github.com/weir/weir/internal/graph"
)

// A card's measures in pixels. Its name is set in a font of fixed width, and takes as many lines as it needs.
const (
	cardWidth     = 148
	cardHeight    = 50
	nameHeight    = 17
	nameLineWidth = 16 // characters
)

// drawing is the outline, laid out in one row of columns. The script folds that to fit the screen.
type drawing struct {
	CardWidth float64     `json:"cardWidth"`
	Boxes     []box       `json:"boxes"`
	Wires     []drawnWire `json:"wires"`
}

type box struct {
	layout.Point
	Height float64
}

type drawnWire struct {
	From, To int
	// Label names the ports, unless they are the usual ones.
	Label string
	layout.Route
}

func draw(o *outline) drawing {
	d := drawing{CardWidth: cardWidth}
	var heights []float64
	for _, c := range o.cards {
		heights = append(heights, float64(cardHeight+nameHeight*nameLines(c.name)))
	}
	var edges []layout.Edge
	wires := o.drawnWires()
	for _, w := range wires {
		from, to := o.cardOf[w.from.Op], o.cardOf[w.to.Op]
		d.Wires = append(d.Wires, drawnWire{From: from.index, To: to.index, Label: o.label(w)})
		edges = append(edges, layout.Edge{From: from.index, To: to.index, Feedback: w.feedback,
			FromY: heights[from.index] * spread(wires, w, func(w wire) *graph.Port { return &w.from.Port }, o),
			ToY:   heights[to.index] * spread(wires, w, func(w wire) *graph.Port { return &w.to.Port }, o)})
	}
	placed := layout.Arrange(cardWidth, heights, edges)
	for i, corner := range placed.Boxes {
		d.Boxes = append(d.Boxes, box{corner, heights[i]})
	}
	for i := range d.Wires {
		d.Wires[i].Route = placed.Routes[i]
	}
	return d
}

// drawnWires leaves out those of weir.AllErrors, which come from every card.
func (o *outline) drawnWires() []wire {
	return slices.DeleteFunc(slices.Clone(o.wires), func(w wire) bool { return w.from.Name == allErrorsPort && w.from.Outlet.Errors })
}

// spread returns how far down its card one end of a wire is, so that each port in use has a place.
func spread(wires []wire, w wire, end func(wire) *graph.Port, o *outline) float64 {
	var ports []*graph.Port
	for _, other := range wires {
		if port := end(other); o.cardOf[port.Op] == o.cardOf[end(w).Op] && !slices.Contains(ports, port) {
			ports = append(ports, port)
		}
	}
	return float64(slices.Index(ports, end(w))+1) / float64(len(ports)+1)
}

func (o *outline) label(w wire) string {
	if from := o.portName(&w.from.Port); from != "out" {
		return from
	}
	if to := o.portName(&w.to.Port); strings.TrimRight(to, "0123456789") != "in" {
		return to
	}
	return ""
}

func nameLines(name string) int {
	const firstWide = 0x1100 // from here on, a character may be as wide as two
	width := 0
	for _, r := range name {
		width++
		if r >= firstWide {
			width++
		}
	}
	return max((width+nameLineWidth-1)/nameLineWidth, 1)
}
