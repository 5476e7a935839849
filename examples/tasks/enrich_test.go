package main

import (
	"os"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/ops"
)

type city struct{ Name, Region string }

type regionalOrder struct {
	Order  order
	Region string
}

func addRegions(p *weir.Pipeline, orders weir.Stream[order]) weir.Stream[regionalOrder] {
	cities := weir.From(p, file.CSV[city]("cities.csv")).Named("cities")
	table := ops.KeyBy(cities, func(c city) string { return c.Name })
	pairs := ops.Lookup(ops.KeyBy(orders, cityOf), table).Named("regions")
	return ops.Map(pairs, func(pair ops.Joined[order, city]) regionalOrder {
		if !pair.HasRight {
			return regionalOrder{pair.Left, "unknown"}
		}
		return regionalOrder{pair.Left, pair.Right.Region}
	})
}

func TestOrdersGetTheirRegions(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("cities.csv", []byte("name,region\nLisbon,Centre\nPorto,North\n"), 0o600))
	porto, faro := order{at(9, 5), "Porto", 20}, order{at(9, 20), "Faro", 8}
	p := weir.New("shop")
	var got []regionalOrder
	weir.ToSlice(addRegions(p, weir.FromSlice(p, []order{porto, faro})), &got)
	finish(t, p)
	expect(t, got, regionalOrder{porto, "North"}, regionalOrder{faro, "unknown"})
}
