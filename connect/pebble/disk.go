package pebble

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"sync"
	"sync/atomic"

	pebbledb "github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/weir/weir/internal/state"
)

// tableKeys is from how many keys on a write makes a table of its own, which costs a fraction of passing through a memtable.
const tableKeys = 4096

// disk implements state.Disk.
type disk struct {
	db      *pebbledb.DB
	options *pebbledb.Options
	files   *scratchFiles
	path    string
	remove  func() error
	tables  atomic.Int64

	mu sync.Mutex
	// unread has the scans that have not begun.
	unread map[*pebbledb.Iterator]bool
}

func open(files vfs.FS, path string, memory int64, remove func() error) (_ *disk, err error) {
	const least, mostMemTable = 1 << 20, 64 << 20
	d := &disk{files: &scratchFiles{FS: files}, path: path, remove: remove, unread: map[*pebbledb.Iterator]bool{}}
	d.options = &pebbledb.Options{
		FS: d.files, Logger: silentLogger{}, DisableWAL: true, FormatMajorVersion: pebbledb.FormatNewest,
		// Memtables count against the cache.
		CacheSize: max(memory, 4*least), MemTableSize: uint64(min(max(memory/8, least), mostMemTable)),
		// A table spans all keys, so merging a few rewrites everything. Filters keep many cheap to search.
		L0CompactionThreshold: 32, L0StopWritesThreshold: 1 << 20, LBaseMaxBytes: 1 << 30,
		EventListener: &pebbledb.EventListener{
			BackgroundError: d.files.fail,
			DataCorruption:  func(info pebbledb.DataCorruptionInfo) { d.files.fail(info.Details) },
		},
	}
	d.options.Levels[0] = pebbledb.LevelOptions{FilterPolicy: bloom.FilterPolicy(10), IndexBlockSize: 16 << 10}
	d.options.ApplyCompressionSettings(func() pebbledb.DBCompressionSettings { return pebbledb.DBCompressionNone })
	d.options.EnsureDefaults()
	d.db, err = pebbledb.Open(path, d.options)
	if err == nil && d.files.err() != nil {
		_ = d.db.Close()
	}
	return d, d.check(err)
}

// check puts first a failure that Pebble was not told of.
func (d *disk) check(err error) error { return cmp.Or(d.files.err(), err) }

func (d *disk) Get(dst, key []byte) (_ []byte, found bool, _ error) {
	value, closer, err := d.db.Get(key)
	if errors.Is(err, pebbledb.ErrNotFound) {
		return dst, false, d.check(nil)
	} else if err != nil {
		return dst, false, d.check(err)
	}
	dst = append(dst, value...)
	return dst, true, d.check(closer.Close())
}

func (d *disk) Write(count int, pairs iter.Seq2[[]byte, []byte]) error {
	if count >= tableKeys {
		return d.check(d.ingest(pairs))
	}
	batch := d.db.NewBatch()
	defer batch.Close()
	for key, value := range pairs {
		if err := batch.Set(key, value, nil); err != nil {
			return err
		}
	}
	return d.check(batch.Commit(pebbledb.NoSync))
}

func (d *disk) ingest(pairs iter.Seq2[[]byte, []byte]) error {
	path := filepath.Join(d.path, fmt.Sprintf("incoming-%d", d.tables.Add(1)))
	if err := d.check(d.writeTable(path, pairs)); err != nil {
		return err
	}
	return d.db.Ingest(context.Background(), []string{path})
}

func (d *disk) writeTable(path string, pairs iter.Seq2[[]byte, []byte]) (err error) {
	file, err := d.files.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	table := sstable.NewWriter(objstorageprovider.NewFileWritable(file), d.options.MakeWriterOptions(0, d.db.TableFormat()))
	defer func() { err = errors.Join(err, table.Close()) }()
	for key, value := range pairs {
		if err := table.Set(key, value); err != nil {
			return err
		}
	}
	return nil
}

func (d *disk) Delete(key []byte) error { return d.check(d.db.Delete(key, pebbledb.NoSync)) }

func (d *disk) DeleteRange(from, to []byte) error {
	return d.check(d.db.DeleteRange(from, to, pebbledb.NoSync))
}

func (d *disk) Scan(from, to []byte) func(yield func(key, value []byte) bool) error {
	pairs, err := d.db.NewIter(&pebbledb.IterOptions{LowerBound: from, UpperBound: to})
	if err != nil {
		return func(func(key, value []byte) bool) error { return d.check(err) }
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.unread[pairs] = true
	return func(yield func(key, value []byte) bool) (err error) {
		d.mu.Lock()
		delete(d.unread, pairs)
		d.mu.Unlock()
		defer func() { err = d.check(cmp.Or(err, pairs.Close())) }()
		for valid := pairs.First(); valid; valid = pairs.Next() {
			value, err := pairs.ValueAndErr()
			if err != nil || !yield(pairs.Key(), value) {
				return err
			}
		}
		return nil
	}
}

// Close reports only that the files could not be removed, as nothing in them matters any more.
func (d *disk) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for pairs := range d.unread {
		_ = pairs.Close()
	}
	_ = d.db.Close()
	return d.remove()
}

type silentLogger struct{}

func (silentLogger) Infof(string, ...any)  {}
func (silentLogger) Errorf(string, ...any) {}

// Fatalf must not return. With [scratchFiles], only a fault within Pebble leads here.
func (silentLogger) Fatalf(format string, args ...any) {
	state.Must(fmt.Errorf("pebble: "+format, args...))
}
