package simulation

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

type span struct{ start, end int64 }

type modelPane struct {
	tuples  map[int][]*fate
	changed map[int]bool
	firings int
}

func floorDiv(n, divisor int64) int64 { return (n - (n%divisor+divisor)%divisor) / divisor }

// spansOf lists the windows that contain a time.
func (m *modelStage) spansOf(t int64) (spans []span) {
	place, border := floorDiv(t, m.unit), func(n int64) int64 { return n * m.unit }
	if m.kind == calendarStage {
		year, month, day := time.Unix(0, t).In(m.zone).Date()
		days := floorDiv(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix(), 24*60*60)
		midnight := func(months, days int64) int64 {
			return time.Date(1970, time.Month(1+months), int(1+days), 0, 0, 0, 0, m.zone).UnixNano()
		}
		switch m.calendarUnit {
		case "day":
			place, border = days, func(n int64) int64 { return midnight(0, n) }
		case "week": // 1970 began on a Thursday
			place, border = floorDiv(days+3, 7), func(n int64) int64 { return midnight(0, 7*n-3) }
		case "month":
			place, border = int64(year-1970)*12+int64(month-1), func(n int64) int64 { return midnight(n, 0) }
		}
	}
	for start := place - m.size + 1; start <= place; start++ {
		if (start-m.offset)%m.step == 0 {
			spans = append(spans, span{border(start), border(start + m.size)})
		}
	}
	return spans
}

func withEnd(input []entry) []entry {
	return append(slices.Clone(input), entry{kind: watermarkEntry, time: endOfTime})
}

func (m *modelStage) runPanes(input []entry) {
	panes, watermark, discard := map[span]*modelPane{}, int64(beginningOfTime), m.discard*m.unit
	for _, e := range withEnd(input) {
		switch e.kind {
		case secondEntry:
			m.emit(e)
		case tupleEntry:
			if f := m.admit(e); f != nil {
				m.joinPanes(f, panes, watermark)
			}
		case watermarkEntry:
			watermark = e.time
			for _, s := range slices.SortedFunc(maps.Keys(panes), func(a, b span) int { return cmp.Compare(a.end, b.end) }) {
				if s.end <= watermark {
					m.firePane(s, panes[s])
				}
				if s.end+discard <= watermark {
					delete(panes, s)
				}
			}
			if watermark != endOfTime {
				m.emit(entry{kind: watermarkEntry, time: watermark - discard})
			}
		}
	}
}

func (m *modelStage) joinPanes(f *fate, panes map[span]*modelPane, watermark int64) {
	spans, discard, key := m.spansOf(f.time), m.discard*m.unit, m.keyOf(f.tuple)
	open := slices.DeleteFunc(slices.Clone(spans), func(s span) bool { return s.end+discard <= watermark })
	switch {
	case m.dropBehind && f.time+discard < watermark, len(spans) > 0 && len(open) == 0:
		m.divertLate(f)
		return
	case len(spans) == 0:
		m.drop(f, "between windows")
		return
	case m.poisons(inValue, f.tuple):
		m.fail(f)
		return
	case len(open) < len(spans):
		m.divertLate(f)
	}
	for _, s := range open {
		if panes[s] == nil {
			panes[s] = &modelPane{tuples: map[int][]*fate{}, changed: map[int]bool{}}
		}
		panes[s].tuples[key], panes[s].changed[key] = append(panes[s].tuples[key], f), true
	}
}

func (m *modelStage) firePane(s span, pane *modelPane) {
	unmarked := false
	for _, key := range slices.Sorted(maps.Keys(pane.changed)) {
		fired := m.fire(pane.tuples[key], event{Key: key, Start: s.start, End: s.end, Index: pane.firings}, s.end-1)
		if m.grouped {
			m.emit(entry{kind: markerEntry})
		} else if fired {
			unmarked = true
		}
	}
	if unmarked {
		m.emit(entry{kind: markerEntry})
	}
	if len(pane.changed) > 0 {
		pane.firings++
	}
	clear(pane.changed)
}

type modelSession struct {
	span
	key    int
	tuples []*fate
}

func (m *modelStage) runSessions(input []entry) {
	var open []modelSession
	watermark := int64(beginningOfTime)
	for _, e := range withEnd(input) {
		switch e.kind {
		case secondEntry:
			m.emit(e)
		case tupleEntry:
			if f := m.admit(e); f != nil {
				open = m.joinSession(f, open, watermark)
			}
		case watermarkEntry:
			if watermark, open = e.time, m.closeSessions(open, e.time); watermark != endOfTime {
				m.emit(e)
			}
		}
	}
}

func (m *modelStage) joinSession(f *fate, open []modelSession, watermark int64) (others []modelSession) {
	f.arrival = m.in
	own, inside := span{f.time, f.time + m.size*m.unit}, false
	joined := modelSession{own, m.keyOf(f.tuple), []*fate{f}}
	for _, s := range open {
		if s.key != joined.key || s.end <= own.start || own.end <= s.start {
			others = append(others, s)
			continue
		}
		inside = inside || s.start <= f.time
		joined.span, joined.tuples = span{min(joined.start, s.start), max(joined.end, s.end)}, append(joined.tuples, s.tuples...)
	}
	switch {
	case f.time < watermark && (m.dropBehind || !inside):
		m.divertLate(f)
	case m.poisons(inValue, f.tuple):
		m.fail(f)
	default:
		return append(others, joined)
	}
	return open
}

func (m *modelStage) closeSessions(open []modelSession, watermark int64) []modelSession {
	slices.SortFunc(open, func(a, b modelSession) int {
		return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.start, b.start), cmp.Compare(a.key, b.key))
	})
	for unmarked := false; len(open) > 0 && open[0].end <= watermark; open = open[1:] {
		s := open[0]
		unmarked = m.fire(s.tuples, event{Key: s.key, Start: s.start, End: s.end}, s.end-1) || unmarked
		if unmarked && (len(open) == 1 || open[1].span != s.span) {
			unmarked = false
			m.emit(entry{kind: markerEntry})
		}
	}
	return open
}
