package s3

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"time"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/supervisor"
)

// What a store keeps under its prefix.
const (
	headKey, probeKey   = "head", "probe"
	manifests, segments = "manifests/", "segments/"
)

const headFormat = 1

// head is the one object that changes, and it is never deleted. The lease and the list of
// checkpoints share it, so one conditional write proves the first and commits to the second.
type head struct {
	Format int `json:"format"`
	// Revision rises with each write, so that no ETag comes twice.
	Revision uint64 `json:"revision"`
	// Claim is random for each Open, and empty while no run holds the store.
	Claim       string        `json:"claim,omitempty"`
	Lease       time.Duration `json:"lease,omitempty"`
	Checkpoints []pointer     `json:"checkpoints,omitempty"`

	// unchanged is the condition under which it is still as it was read.
	unchanged string
}

// pointer names the object of a checkpoint.
type pointer struct {
	ID       uint64 `json:"id"`
	Manifest string `json:"manifest"`
}

// withSum adds a line with the checksum to a line of JSON.
func withSum(line []byte) []byte {
	return fmt.Appendf(nil, "%s\n%08x\n", line, crc32.ChecksumIEEE(line))
}

func parseHead(data []byte) (h head, err error) {
	line, _, _ := bytes.Cut(data, []byte("\n"))
	if !bytes.Equal(data, withSum(line)) {
		return h, fmt.Errorf("%w: the checksum does not match", supervisor.ErrDamaged)
	}
	if err = json.Unmarshal(line, &h); h.Format > headFormat {
		return h, fmt.Errorf("%w: it has version %d and this program reads up to %d; upgrade Weir", supervisor.ErrNewerFormat, h.Format, headFormat)
	} else if err != nil {
		return h, fmt.Errorf("%w: %w", supervisor.ErrDamaged, err)
	}
	return h, nil
}

// readHead returns an empty head for a store that was never opened.
func (b *bucket) readHead(ctx context.Context) (head, error) {
	data, etag, err := b.get(ctx, headKey)
	if errors.Is(err, fs.ErrNotExist) {
		if stored, err := b.list(ctx, manifests); err != nil || len(stored) == 0 {
			return head{unchanged: ifAbsent}, err
		}
		// A head comes before any manifest, so either it has just been written or it is lost.
		if data, etag, err = b.get(ctx, headKey); errors.Is(err, fs.ErrNotExist) {
			return head{}, broker.Permanentf("%w: s3://%s/%s has manifests but no head; restore that, or empty the store to start over", supervisor.ErrDamaged, b.name, b.prefix)
		}
	}
	if err != nil {
		return head{}, err
	}
	h, err := parseHead(data)
	if err == nil && (etag == always || etag == ifAbsent) {
		err = errors.New("the server gave no ETag, so a write could not be made conditional")
	}
	if err != nil {
		return head{}, broker.Permanentf("read s3://%s/%s%s: %w", b.name, b.prefix, headKey, err)
	}
	h.unchanged = etag
	return h, nil
}

// currentHead is readHead with retries.
func (b *bucket) currentHead(ctx context.Context) (h head, err error) {
	err = b.retry(ctx, func() (err error) {
		h, err = b.readHead(ctx)
		return err
	})
	return h, err
}

// swapHead stores h if the head has not changed since h was read.
func (b *bucket) swapHead(ctx context.Context, h head) error {
	h.Format, h.Revision = headFormat, h.Revision+1
	line, err := json.Marshal(h)
	if err != nil {
		return err
	}
	return b.put(ctx, headKey, withSum(line), h.unchanged)
}
