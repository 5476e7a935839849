// The imports and names that the Go blocks of the manual take as given.
package manual

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/weir/weir"
	"github.com/weir/weir/connect/file"
	"github.com/weir/weir/connect/httpsource"
	"github.com/weir/weir/connect/jetstream"
	"github.com/weir/weir/connect/kafka"
	"github.com/weir/weir/connect/live"
	"github.com/weir/weir/connect/metrics"
	"github.com/weir/weir/connect/mqtt"
	"github.com/weir/weir/connect/parquet"
	"github.com/weir/weir/connect/payload"
	"github.com/weir/weir/connect/pebble"
	"github.com/weir/weir/connect/s3"
	"github.com/weir/weir/connect/sqldb"
	"github.com/weir/weir/ops"
	"github.com/weir/weir/supervisor"
	"github.com/weir/weir/typesys"
	"github.com/weir/weir/weirtest"
	"github.com/weir/weir/window"
	"github.com/weir/weir/window/agg"
)

var (
	ctx context.Context
	p   *weir.Pipeline
	run *weir.Run
	db  *sql.DB
)

// Taxi trips.

type Trip struct {
	Pickup    time.Time
	Zone      string
	Fare, Tip float64
	HasTip    bool
	Flags     uint8
}

type Stats struct {
	Trips int64
	Fares float64
}

type Event struct {
	Nanos int64
	Key   string
}

var (
	trips   weir.Stream[Trip]
	zones   ops.Keyed[string, Trip]
	sum     agg.Aggregate[Trip, float64]
	spec    window.Spec
	newYork *time.Location
)

// Orders and payments.

type (
	Order   struct{ ID int64 }
	Payment struct{ Order int64 }
	Receipt struct{}
)

var (
	orders     weir.Stream[Order]
	payments   weir.Stream[Payment]
	newReceipt func(Order, Payment) Receipt
)

// Operators, actors and monitoring.

var (
	beatsSoFar *weir.KeyedState[string, int]
	system     *actor.ActorSystem
	printer    *actor.PID
	registry   *prometheus.Registry
	mux        *http.ServeMux
	counts     weir.Stream[ops.Result[string, int64]]
)

func printLine[T any](context.Context, T) error { return nil }

// Brokers.

type (
	Click struct{ User string }
	Total = ops.Result[string, int64]
)

var (
	client         *jetstream.Client
	clicks         []Click
	totals         weir.Stream[Total]
	timeOf         func(Click) time.Time
	userOf         func(Click) string
	pageOf         func(Total) string
	visit          agg.Aggregate[Click, int64]
	total          agg.Aggregate[Total, int64]
	shutdown       chan struct{}
	user, password string
)
