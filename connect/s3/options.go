package s3

import (
	"fmt"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

const shortestLease = 100 * time.Millisecond

// An Option configures [NewStore].
type Option func(*settings)

type settings struct {
	keep            int
	lease, patience time.Duration
	credentials     *credentials.Credentials
	region          string
	transport       http.RoundTripper
}

var defaults = settings{keep: 3, lease: 10 * time.Second, patience: 2 * time.Minute}

// Keep sets how many checkpoints the store keeps. The default is 3, and the least 1.
func Keep(n int) Option { return func(s *settings) { s.keep = n } }

// Lease sets how long the store stays locked after its run has died. The default
// is 10 s, and the least 100 ms. A run renews it four times in that time.
func Lease(length time.Duration) Option { return func(s *settings) { s.lease = length } }

// Patience sets for how long a failed request is tried again. The default is two minutes.
func Patience(length time.Duration) Option { return func(s *settings) { s.patience = length } }

// Credentials sets the keys that sign requests. By default they come from the environment
// variables AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, and from nowhere else.
func Credentials(keys *credentials.Credentials) Option {
	return func(s *settings) { s.credentials = keys }
}

// Region names the bucket's region. By default it is taken from the endpoint's name, or the server is asked.
func Region(name string) Option { return func(s *settings) { s.region = name } }

// Transport sets what sends the requests, for a proxy or certificates of your own. The default uses no proxy.
func Transport(transport http.RoundTripper) Option {
	return func(s *settings) { s.transport = transport }
}

func (s settings) check() error {
	switch {
	case s.keep < 1:
		return fmt.Errorf("Keep(%d): a store must keep at least one checkpoint", s.keep)
	case s.lease < shortestLease:
		return fmt.Errorf("a lease must be at least %v, not %v", shortestLease, s.lease)
	case s.patience < 0:
		return fmt.Errorf("Patience(%v): it cannot be negative", s.patience)
	}
	return nil
}
