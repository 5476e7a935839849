package main

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/ops"
)

type payment struct {
	Time   time.Time
	Card   string
	Amount float64
}

func alert(payments weir.Stream[payment], log *slog.Logger) {
	timed := weir.EventTime(payments, func(p payment) time.Time { return p.Time }, weir.Lag(time.Minute)).Named("payment times")
	cards := ops.KeyBy(timed, func(p payment) string { return p.Card })

	probing := ops.Match(cards, ops.Pattern[payment]{
		Text:   "small{3,} big",
		Within: 10 * time.Minute,
		Define: map[string]func(payment) bool{
			"small": func(p payment) bool { return p.Amount < 2 },
			"big":   func(p payment) bool { return p.Amount > 500 },
		},
	})
	weir.ToFunc(probing.Matches.Named("probing"), func(_ context.Context, m ops.Found[string, payment]) error {
		log.Warn("probing", "card", m.Key, "payments", len(m.Tuples))
		return nil
	})

	silent, _ := ops.Silence(cards, time.Hour)
	weir.ToFunc(silent.Named("quiet"), func(_ context.Context, s ops.Silent[string]) error {
		log.Warn("silent", "card", s.Key, "since", s.LastSeen)
		return nil
	})
}

func TestAlertsForAPatternAndForSilence(t *testing.T) {
	p := weir.New("cards")
	var logged strings.Builder
	alert(weir.FromSlice(p, []payment{
		{at(9, 0), "A", 1}, {at(9, 1), "A", 1}, {at(9, 2), "B", 1}, {at(9, 3), "A", 1}, {at(9, 4), "A", 900}, {at(9, 50), "B", 900}, {at(10, 30), "B", 5},
	}), slog.New(slog.NewTextHandler(&logged, nil)))
	finish(t, p)
	for _, want := range []string{"probing card=A payments=4", "silent card=A since=2025-03-03T09:04:00"} {
		if !strings.Contains(logged.String(), want) || strings.Count(logged.String(), "\n") != 2 {
			t.Errorf("want two alerts, one of them %q, but got\n%s", want, &logged)
		}
	}
}
