package file

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// rotations knows, by their first text, the files that rotation had left beside a followed one when it was taken up.
// Names change with each rotation and times with compression, but by this any that came later can be told.
type rotations struct {
	Listed bool
	Heads  []head
}

// head is the start of a file's text.
type head struct {
	Size int
	Sum  uint32
}

// sibling is a regular file whose name starts as that of a followed one.
type sibling struct {
	os.FileInfo
	path string
	// numbered says that its name is one that rotation gives, and doubtful that it may as well be another log, as app-2.log.
	numbered, doubtful bool
}

func siblingsOf(path string) (siblings []sibling) {
	dir, base := filepath.Split(path)
	entries, _ := os.ReadDir(filepath.Clean(dir)) // with none to be seen, none is found
	extension := filepath.Ext(base)
	stem := strings.TrimSuffix(base, extension)
	for _, entry := range entries {
		rest, found := strings.CutPrefix(entry.Name(), stem)
		if !found || entry.Name() == base {
			continue
		}
		info, err := entry.Info()
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		rest = compressedName.ReplaceAllString(rest, "")
		before, infix := strings.CutSuffix(rest, extension)
		after, suffix := strings.CutPrefix(rest, extension)
		infix, suffix = infix && rotationStamp.MatchString(before), suffix && rotationStamp.MatchString(after)
		siblings = append(siblings, sibling{info, filepath.Join(dir, entry.Name()), infix || suffix, !suffix && len(before) < len("-060102")})
	}
	return siblings
}

var (
	rotationStamp  = regexp.MustCompile(`^[._-]([0-9][0-9T:._-]*|old)$`)
	compressedName = regexp.MustCompile(`\.(gz|zst|bz2|xz|zip|lz4)$`)
)

// firstText returns the start of the text, or for a file that cannot be read something else that stays as it is.
func (s sibling) firstText(req *request) []byte {
	st, err := openFile(req, s.path, nil)
	if err != nil {
		return fmt.Append(nil, s.Size(), s.ModTime().Unix())
	}
	defer st.close()
	return st.fill(nil, sampleSize, 0)
}

func listRotations(req *request, path string) rotations {
	list := rotations{Listed: true}
	for _, s := range siblingsOf(path) {
		if s.numbered {
			text := s.firstText(req)
			list.Heads = append(list.Heads, head{len(text), crc32.ChecksumIEEE(text)})
		}
	}
	return list
}

// has reports whether a file that starts with text was listed. It may have grown since, unless it was no more than a header.
func (r rotations) has(text []byte) bool {
	return slices.ContainsFunc(r.Heads, func(h head) bool {
		return h.Size <= len(text) && crc32.ChecksumIEEE(text[:h.Size]) == h.Sum &&
			(h.Size == len(text) || strings.Count(view(text[:h.Size]), "\n") > 1)
	})
}

// isNew reports whether the sibling has been rotated out, with more than a header, since the file at a position was taken up.
func (s sibling) isNew(req *request, at position) bool {
	if !s.numbered {
		return false
	}
	text := s.firstText(req)
	return len(text) > at.headerSize() && !at.Rotations.has(text)
}

// findRotated returns the file beside path that a position is in, or "" if that is still path. Changed is what
// is wrong with path itself, if anything. It refuses to skip a file that was rotated after that one.
func findRotated(req *request, path string, at position, changed error) (string, error) {
	// Before its first row, any file would pass for the one that was being read.
	unread := at.Rotations.Listed && at.Offset <= int64(at.headerSize())
	if changed == nil && !unread {
		return "", nil
	}
	siblings := siblingsOf(path)
	if unread {
		siblings = slices.DeleteFunc(siblings, func(s sibling) bool { return s.doubtful || !s.isNew(req, at) })
	}
	slices.SortStableFunc(siblings, func(a, b sibling) int { return b.ModTime().Compare(a.ModTime()) })
	var found *sibling
	var others []sibling
	for i, s := range siblings {
		switch _, err := verify(req, s.path, at); {
		case err != nil, unread && i < len(siblings)-1:
			others = append(others, s)
		case found == nil:
			found = &s
		}
	}
	switch {
	case found == nil && unread && len(others) > 0:
		return "", fmt.Errorf("%s %w: it was rotated to %s, whose rows would be skipped", path, ErrChanged, others[0].Name())
	case found == nil && changed == nil:
		return "", nil
	case found == nil:
		return "", fmt.Errorf("%w, and no rotated copy is beside it", changed)
	}
	for _, s := range others {
		// A checkpoint without a list leaves only the times to go by.
		if at.Rotations.Listed && s.isNew(req, at) || !at.Rotations.Listed && s.numbered && s.Size() > 0 && s.ModTime().After(found.ModTime()) {
			return "", fmt.Errorf("%s %w: it was rotated to %s and then again, so the rows of %s would be skipped", path, ErrChanged, found.Name(), s.Name())
		}
	}
	return found.path, nil
}
