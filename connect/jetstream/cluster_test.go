package jetstream_test

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/weir/weir/internal/natsd"
)

const loopback = "127.0.0.1"

// natsCluster is several servers that replicate streams.
type natsCluster []*natsd.Server

// startCluster returns once the servers have found each other and chosen a leader.
func startCluster(ctx context.Context, dir string, size int) (cluster natsCluster, err error) {
	defer func() {
		if err != nil {
			cluster.Stop()
		}
	}()
	// A clustered server must be given routes before any port is known, so the ports are reserved first.
	var reserved []net.Listener
	var routes []*url.URL
	for range size {
		listener, err := net.Listen("tcp", loopback+":0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		reserved, routes = append(reserved, listener), append(routes, &url.URL{Scheme: "nats", Host: listener.Addr().String()})
	}
	for i, listener := range reserved {
		address, _ := listener.Addr().(*net.TCPAddr)
		name := fmt.Sprint("node", i)
		listener.Close()
		s, err := natsd.Start(filepath.Join(dir, name), func(o *server.Options) {
			o.ServerName, o.Routes = name, routes[:max(i, 1)]
			o.Cluster = server.ClusterOpts{Name: "weir", Host: loopback, Port: address.Port}
		})
		if err != nil {
			return cluster, err
		}
		cluster = append(cluster, s)
	}
	for !slices.ContainsFunc(cluster, func(s *natsd.Server) bool { return len(s.Running.JetStreamClusterPeers()) == size }) {
		select {
		case <-ctx.Done():
			return cluster, fmt.Errorf("the embedded cluster chose no leader: %w", context.Cause(ctx))
		case <-time.After(20 * time.Millisecond):
		}
	}
	return cluster, nil
}

// URL lists the servers' addresses.
func (c natsCluster) URL() string {
	var urls []string
	for _, s := range c {
		urls = append(urls, s.URL())
	}
	return strings.Join(urls, ",")
}

// Stop stops every server.
func (c natsCluster) Stop() {
	for _, s := range c {
		s.Stop()
	}
}

func leads(s *natsd.Server, stream string) bool {
	return s.Running.Running() && s.Running.JetStreamIsStreamLeader(server.DEFAULT_GLOBAL_ACCOUNT, stream)
}
