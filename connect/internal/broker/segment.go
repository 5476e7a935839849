package broker

import "strings"

// CheckSegmentName refuses a name that could mean something in a subject or a path.
func CheckSegmentName(name string) error {
	if name == "" || strings.Trim(name, "0123456789abcdefghijklmnopqrstuvwxyz-") != "" {
		return Permanentf("%.80q cannot name a segment: use lower-case letters, digits and -", name)
	}
	return nil
}
