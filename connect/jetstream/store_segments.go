package jetstream

import (
	"context"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/supervisor"
)

// A segment is the messages on a subject of its own, which a purge removes without a trace.
// A retry can store a chunk twice, so each says where it belongs, and how long the whole is.
//
// None of this needs the lease: what a former owner writes is in no manifest, and its run
// deletes only what a commit of its own has left out.
const offsetHeader, sizeHeader = "Weir-Offset", "Weir-Size"

// segmentSubject is outside the partition's filter, so the sweep of old manifests passes it by.
func (l *lease) segmentSubject(name string) string {
	return l.ledger.chunks.Config.Name + ".segment-" + strconv.Itoa(l.partition) + "." + name
}

func (s *leasedStore) locate(name string) (g *ledger, subject string, err error) {
	if s.lease == nil {
		return nil, "", errNotOpen
	}
	return s.lease.ledger, s.lease.segmentSubject(name), broker.CheckSegmentName(name)
}

func (s *leasedStore) SaveSegment(ctx context.Context, name string, data []byte) error {
	g, subject, err := s.locate(name)
	if err != nil {
		return err
	}
	for offset := 0; ; {
		chunk := data[offset:min(offset+g.client.chunkSize(), len(data))]
		header := nats.Header{offsetHeader: {strconv.Itoa(offset)}, sizeHeader: {strconv.Itoa(len(data))}}
		_, err := g.publish(ctx, &nats.Msg{Subject: subject, Header: header, Data: chunk})
		if offset += len(chunk); err != nil || offset == len(data) {
			return err
		}
	}
}

func (s *leasedStore) LoadSegment(ctx context.Context, name string) (data []byte, _ error) {
	g, subject, err := s.locate(name)
	if err != nil {
		return nil, err
	}
	for next := uint64(1); ; {
		var chunk *storedMessage
		err := g.client.retry(ctx, func(ctx context.Context) (err error) {
			chunk, err = g.client.get(ctx, g.chunks.Config.Name, query{Sequence: next, NextOn: subject})
			return err
		})
		switch {
		case err != nil:
			return nil, err
		case chunk == nil && next == 1:
			return nil, fmt.Errorf("load segment %s of %q: %w", name, g.name, fs.ErrNotExist)
		case chunk == nil:
			return nil, fmt.Errorf("%w: segment %s of %q has no chunk at byte %d", supervisor.ErrDamaged, name, g.name, len(data))
		case chunk.header(offsetHeader) == strconv.Itoa(len(data)):
			if data = append(data, chunk.Data...); chunk.header(sizeHeader) == strconv.Itoa(len(data)) {
				return data, nil
			}
		}
		next = chunk.Sequence + 1
	}
}

func (s *leasedStore) ListSegments(ctx context.Context) (names []string, err error) {
	if s.lease == nil {
		return nil, errNotOpen
	}
	g, prefix := s.lease.ledger, s.lease.segmentSubject("")
	err = g.client.retry(ctx, func(ctx context.Context) error {
		// Info writes to its handle, so the one that the partitions share will not do.
		stream, err := g.client.require(ctx, g.chunks.Config.Name)
		if err != nil {
			return err
		}
		subjects, err := stream.list(ctx, prefix+"*")
		if err != nil {
			return err
		}
		for subject := range subjects {
			names = append(names, strings.TrimPrefix(subject, prefix))
		}
		return nil
	})
	return names, err
}

func (s *leasedStore) DeleteSegment(ctx context.Context, name string) error {
	g, subject, err := s.locate(name)
	if err != nil {
		return err
	}
	return g.client.retry(ctx, func(ctx context.Context) error {
		return g.chunks.handle.Purge(ctx, natsjs.WithPurgeSubject(subject))
	})
}
