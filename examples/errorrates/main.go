// Command errorrates is an HTTP service that keeps each customer's error rate over
// the last five minutes, and still knows it after a restart.
//
//	go run ./examples/errorrates -state /tmp/errorrates
//	curl -H 'Idempotency-Key: 1' -d '{"customer":"acme","status":503}' localhost:8080/requests
//	curl localhost:8080/customers/acme
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/weir/weir"
)

func main() {
	address := flag.String("listen", "127.0.0.1:8080", "the address to serve on")
	state := flag.String("state", "errorrates-state", "the folder for checkpoints and the log of requests")
	var options []weir.Option
	flag.Func("set-watermark-back", "set a stored watermark back to this RFC 3339 `time`, as after a wrong clock", func(text string) error {
		to, err := time.Parse(time.RFC3339, text)
		options = append(options, weir.WithWatermarkSetBack(to))
		return err
	})
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	logger, err := zap.NewProduction()
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("serving on http://%s", listener.Addr())
	if err := serve(ctx, listener, *state, logger, options...); err != nil {
		log.Fatal(err)
	}
}

// serve answers requests until ctx ends or the pipeline fails.
func serve(ctx context.Context, listener net.Listener, folder string, logger *zap.Logger, options ...weir.Option) error {
	// Ending the context of Start cancels the run, so it must outlast the signal.
	s, err := start(context.WithoutCancel(ctx), folder, logger, options...)
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	server := &http.Server{Handler: s.routes(), ReadHeaderTimeout: 5 * time.Second}
	served := make(chan error, 1)
	go func() { served <- server.Serve(listener) }()
	select {
	case <-ctx.Done():
	case <-s.run.Done():
	case err = <-served:
	}

	grace, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	err = errors.Join(err, server.Shutdown(grace))
	// Drain would close the windows, and save the job as finished.
	_, suspendErr := s.run.Suspend(grace)
	return errors.Join(err, suspendErr)
}
