package s3

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/weir/weir/connect/internal/broker"
	"github.com/weir/weir/internal/outage"
)

// longestStall limits the time in which a request moves no byte. A limit on its whole time would fail large objects on slow links.
const longestStall = 15 * time.Second

var (
	errStalled = fmt.Errorf("the server did not answer for %v", longestStall)
	errSlow    = errors.New("the server or the link to it is slow")
)

// bucket reads and writes the objects under one prefix. Each method but retry makes one attempt.
type bucket struct {
	client       *minio.Core
	name, prefix string
	patience     time.Duration
	// hangUp closes idle connections, unless they are the application's.
	hangUp func()
}

func newBucket(endpoint, location string, s settings) (*bucket, error) {
	server, err := url.Parse(endpoint)
	if err != nil || server.Scheme != "http" && server.Scheme != "https" || server.Hostname() == "" ||
		server.User != nil || strings.Trim(server.Path, "/")+server.RawQuery != "" {
		// It is not quoted, since it may hold a password.
		return nil, errors.New("the endpoint is not a URL of the form https://host or http://host:port")
	}
	b := &bucket{patience: s.patience, hangUp: func() {}}
	if b.name, b.prefix, _ = strings.Cut(strings.TrimSuffix(location, "/"), "/"); b.prefix != "" {
		b.prefix += "/"
	}
	if err := s3utils.CheckValidBucketName(b.name); err != nil {
		return nil, err
	}
	if !fs.ValidPath(b.prefix + headKey) {
		return nil, errors.New(`the prefix must be UTF-8, with no part that is ".", ".." or empty`)
	}
	if s.transport == nil {
		own := &http.Transport{IdleConnTimeout: time.Minute, MaxIdleConnsPerHost: 8, DisableCompression: true}
		s.transport, b.hangUp = own, own.CloseIdleConnections
	}
	b.client, err = minio.NewCore(server.Host, &minio.Options{
		Creds: cmp.Or(s.credentials, credentials.NewEnvAWS()), Region: s.region, Secure: server.Scheme == "https", Transport: s.transport,
		BucketLookup: minio.BucketLookupPath, MaxRetries: 1,
	})
	if err != nil {
		return nil, err
	}
	b.client.SetS3EnableDualstack(strings.Contains(server.Host, ".dualstack.")) // or it would pick another of Amazon's hosts
	return b, nil
}

// retry repeats an attempt until it succeeds, fails for good, or has kept failing for too long.
func (b *bucket) retry(ctx context.Context, attempt func() error) error {
	outages, policy := new(broker.Outages), broker.Policy{System: "S3"}
	// A request that stalls takes too long to fail twice.
	defer outages.WatchFor(ctx, policy, outage.Notice, errSlow)()
	streak := outages.Streak(policy)
	defer streak.End(ctx)
	var since time.Time
	for {
		err := attempt()
		if err == nil || isPermanent(err) {
			return err
		}
		if since = cmp.Or(since, time.Now()); time.Since(since) >= b.patience && ctx.Err() == nil {
			return fmt.Errorf("gave up after %v; the last attempt: %w", b.patience, err)
		}
		if !streak.Fail(ctx, err) {
			return fmt.Errorf("%w; the last attempt: %w", context.Cause(ctx), err)
		}
	}
}

func isPermanent(err error) bool {
	refusal := refusalIn(err)
	switch refusal.StatusCode {
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusPreconditionFailed, http.StatusTooManyRequests:
		return false
	case http.StatusBadRequest:
		return refusal.Code != "RequestTimeout" && refusal.Code != "IncompleteBody" && refusal.Code != "ExpiredToken"
	case 0:
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return untrusted || errors.Is(err, http.ErrSchemeMismatch) || broker.IsPermanent(err)
	}
	return refusal.StatusCode < http.StatusInternalServerError || refusal.StatusCode == http.StatusNotImplemented
}

func refusalIn(err error) minio.ErrorResponse {
	refusal, _ := errors.AsType[minio.ErrorResponse](err)
	return refusal
}

// pulse puts off the end of a request whenever bytes pass through it.
type pulse struct{ *time.Timer }

func (p pulse) Write(data []byte) (int, error) {
	p.Reset(longestStall)
	return len(data), nil
}

// request makes one, and ends it if it stalls.
func (b *bucket) request(ctx context.Context, verb, key string, send func(ctx context.Context, object string, alive pulse) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	alive := pulse{time.AfterFunc(longestStall, func() { cancel(errStalled) })}
	defer alive.Stop()
	err := send(ctx, b.prefix+key, alive)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case refusalIn(err).Code == minio.NoSuchKey:
		err = broker.Permanent(fs.ErrNotExist)
	}
	return fmt.Errorf("%s s3://%s/%s%s: %w", verb, b.name, b.prefix, key, err)
}

// get returns an object and its ETag.
func (b *bucket) get(ctx context.Context, key string) (data []byte, etag string, err error) {
	err = b.request(ctx, "read", key, func(ctx context.Context, object string, alive pulse) error {
		body, info, _, err := b.client.GetObject(ctx, b.name, object, minio.GetObjectOptions{})
		if err != nil {
			return err
		}
		defer body.Close()
		data, err = io.ReadAll(io.TeeReader(body, alive))
		etag = info.ETag
		return err
	})
	return data, etag, err
}

// The conditions of a put, besides an ETag that the object must have.
const always, ifAbsent = "", "*"

func (b *bucket) put(ctx context.Context, key string, data []byte, condition string) error {
	options := minio.PutObjectOptions{DisableContentSha256: true} // the sum is given, not streamed
	if condition == ifAbsent {
		options.SetMatchETagExcept(condition)
	} else if condition != always {
		options.SetMatchETag(condition)
	}
	// A transport may still be reading the body after a failed request has returned.
	sum, body := sha256.Sum256(data), bytes.NewReader(bytes.Clone(data))
	return b.request(ctx, "write", key, func(ctx context.Context, object string, alive pulse) error {
		_, err := b.client.PutObject(ctx, b.name, object, io.TeeReader(body, alive), body.Size(), "", hex.EncodeToString(sum[:]), options)
		return err
	})
}

// list returns the names in a folder.
func (b *bucket) list(ctx context.Context, folder string) (names []string, err error) {
	err = b.request(ctx, "list", folder, func(ctx context.Context, prefix string, alive pulse) error {
		for object := range b.client.ListObjectsIter(ctx, b.name, minio.ListObjectsOptions{Prefix: prefix}) {
			if object.Err != nil {
				return object.Err
			}
			// What lies deeper belongs to another store.
			if name := strings.TrimPrefix(object.Key, prefix); broker.CheckSegmentName(name) == nil {
				names = append(names, name)
			}
			alive.Reset(longestStall)
		}
		return ctx.Err() // which ends the listing without a word
	})
	return names, err
}

func (b *bucket) remove(ctx context.Context, key string) error {
	err := b.request(ctx, "delete", key, func(ctx context.Context, object string, _ pulse) error {
		return b.client.RemoveObject(ctx, b.name, object, minio.RemoveObjectOptions{})
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
