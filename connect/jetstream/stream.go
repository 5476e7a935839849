package jetstream

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"strconv"
	"strings"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/connect/internal/broker"
)

const (
	maxPartitions = 1024
	maxNameLength = 64

	// By default the server allows a stream 1000 consumers. Each reader needs one
	// for each partition, and those of a crashed one linger.
	defaultConsumers, consumersPerPartition = 1000, 8
	tooManyConsumers                        = natsjs.ErrorCode(10026)

	// A stream's metadata says how it is partitioned, and tells it from an earlier one of its name.
	partitionsKey, identityKey = "weir.partitions", "weir.id"
)

// CreateStream creates a stream of 1 to 1024 partitions, a number that cannot
// change later. If it exists with as many, it is left as it is, whatever the
// options. The name takes letters, digits, - and _.
//
// Partition p is the subjects NAME.p.*, where the last part names the writer.
// Keys are never part of a subject, and the server takes no message on any other.
func (c *Client) CreateStream(ctx context.Context, name string, partitions int, options ...StreamOption) error {
	if err := checkName("stream", name); err != nil {
		return err
	}
	_, err := c.ensureStream(ctx, name, applied(streamSettings{partitions: partitions}, options, StreamOption.applyToStream))
	return err
}

func (c *Client) ensureStream(ctx context.Context, name string, settings streamSettings) (found streamInfo, err error) {
	partitions := settings.partitions
	if partitions < 1 || partitions > maxPartitions {
		return found, fmt.Errorf("stream %q: the number of partitions must be from 1 to %d, not %d", name, maxPartitions, partitions)
	}
	config := natsjs.StreamConfig{
		Name: name, Subjects: partitionSubjects(name, partitions), Replicas: settings.replicas, AllowAtomicPublish: true,
		MaxAge: settings.maxAge, MaxBytes: settings.maxBytes,
		Metadata: map[string]string{partitionsKey: strconv.Itoa(partitions), identityKey: rand.Text()},
	}
	if needed := consumersPerPartition * partitions; needed > defaultConsumers {
		config.MaxConsumers = needed
	}
	err = c.prepare(ctx, func(ctx context.Context) (err error) {
		if found, err = c.inspect(ctx, name); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if strings.HasPrefix(name, ownStream("")) {
			config.Subjects = []string{name + ".*.*"} // segments are in no partition
			err = c.createOwnStream(ctx, config, largeReservation)
		} else {
			err = c.createStream(ctx, config)
		}
		if err != nil {
			return creationError(err)
		}
		found, err = c.inspect(ctx, name)
		return err
	})
	switch {
	case err != nil:
		return found, fmt.Errorf("create stream %q: %w", name, err)
	case !found.partitioned:
		return found, fmt.Errorf("stream %q exists, and is not a partitioned stream", name)
	case found.partitions != partitions:
		return found, fmt.Errorf("stream %q exists with %d partitions, not %d", name, found.partitions, partitions)
	}
	return found, nil
}

// creationError tells a configuration that the server refuses from a lost race or a cluster that is not ready.
func creationError(err error) error {
	const invalidConfig, replicasUnsupported = 10052, 10074
	refusal, refused := errors.AsType[*natsjs.APIError](err)
	if hasCode(err, invalidConfig, replicasUnsupported, outOfStorage) ||
		refused && refusal.Code == 400 && !hasCode(err, natsjs.JSErrCodeStreamNameInUse, noSuitablePeers) {
		return broker.Permanent(err)
	}
	return err
}

// SealStream ends a stream for good: nothing more can be published to it or
// removed from it. A source that has read all of it then ends, as at the end of a file.
func (c *Client) SealStream(ctx context.Context, name string) error {
	return c.prepare(ctx, func(ctx context.Context) error {
		found, err := c.require(ctx, name)
		if err != nil || found.Config.Sealed {
			return err
		}
		found.Config.Sealed = true
		_, err = c.js.UpdateStream(ctx, found.Config)
		return creationError(err)
	})
}

// PartitionOf returns the partition that a key belongs to: the high 32 bits of
// its 64-bit FNV-1a hash times 0x9E3779B97F4A7C15, modulo the number of partitions.
func PartitionOf(key string, partitions int) int {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(key))
	return int(hash.Sum64() * 0x9E3779B97F4A7C15 >> 32 % uint64(max(partitions, 1)))
}

// checkName keeps names to what means nothing in a subject. Weir's own names
// are joined by ~, which therefore cannot occur in a user's.
func checkName(what, name string) error {
	odd := strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '-' && r != '_'
	})
	if odd || name == "" || len(name) > maxNameLength {
		return fmt.Errorf("%.80q cannot name a %s: use 1 to %d letters, digits, - and _", name, what, maxNameLength)
	}
	return nil
}

func subjectOf(stream string, partition int, writer string) string {
	return stream + "." + strconv.Itoa(partition) + "." + writer
}

func partitionSubjects(stream string, partitions int) (subjects []string) {
	for partition := range partitions {
		subjects = append(subjects, subjectOf(stream, partition, "*"))
	}
	return subjects
}

// streamInfo is a stream as its leader saw it at one moment.
type streamInfo struct {
	*natsjs.StreamInfo
	handle   natsjs.Stream
	identity string
	// A stream that Weir did not create is not partitioned, and is read as one partition.
	partitioned bool
	partitions  int
}

// filter returns the subjects of a partition.
func (s streamInfo) filter(partition int) string {
	if !s.partitioned {
		return ">"
	}
	return subjectOf(s.Config.Name, partition, "*")
}

// list counts the messages on each subject that matches a filter. Only one goroutine may use the stream.
func (s streamInfo) list(ctx context.Context, filter string) (map[string]uint64, error) {
	info, err := s.handle.Info(ctx, natsjs.WithSubjectFilter(filter))
	if err != nil {
		return nil, err
	}
	return info.State.Subjects, nil
}

// leads reports whether a consumer in that place is on the stream's leader.
func (s streamInfo) leads(place *natsjs.ClusterInfo) bool {
	return s.Config.Replicas <= 1 || place != nil && place.Leader == s.Cluster.Leader
}

func (c *Client) inspect(ctx context.Context, name string) (streamInfo, error) {
	handle, err := c.js.Stream(ctx, name)
	switch {
	case errors.Is(err, natsjs.ErrStreamNotFound):
		return streamInfo{}, broker.MissingError{Kind: "stream", Name: name}
	case errors.Is(err, natsjs.ErrInvalidStreamName), errors.Is(err, natsjs.ErrStreamNameRequired):
		return streamInfo{}, broker.Permanent(err)
	case err != nil:
		return streamInfo{}, fmt.Errorf("stream %q: %w", name, err)
	}
	found := streamInfo{StreamInfo: handle.CachedInfo(), handle: handle, partitions: 1}
	if found.Config.Replicas > 1 && (found.Cluster == nil || found.Cluster.Leader == "") {
		return streamInfo{}, fmt.Errorf("stream %q has no leader", name)
	}
	found.identity = cmp.Or(found.Config.Metadata[identityKey], found.Created.UTC().Format(time.RFC3339Nano))
	if count, err := strconv.Atoi(found.Config.Metadata[partitionsKey]); err == nil && count >= 1 && count <= maxPartitions {
		found.partitioned, found.partitions = true, count
	}
	return found, nil
}

// require is inspect for a stream whose absence is no outage.
func (c *Client) require(ctx context.Context, name string) (streamInfo, error) {
	found, err := c.inspect(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		err = broker.Permanent(err)
	}
	return found, err
}

// open looks up a stream that a connector is about to use.
func (c *Client) open(ctx context.Context, name string) (found streamInfo, err error) {
	if c == nil {
		return found, errNoClient
	}
	err = c.prepare(ctx, func(ctx context.Context) (err error) {
		found, err = c.require(ctx, name)
		return err
	})
	return found, err
}
