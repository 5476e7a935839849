package mqtt

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

func sequences(levels []string, longest int) (all []string) {
	if longest == 1 {
		return levels
	}
	for _, rest := range sequences(levels, longest-1) {
		for _, first := range levels {
			all = append(all, first+"/"+rest)
		}
	}
	return append(all, levels...)
}

func TestOverlapAgreesWithTryingEveryTopic(t *testing.T) {
	topics := sequences([]string{"a", "$s", "", "other"}, 4)
	matches := map[string][]bool{}
	for _, filter := range sequences([]string{"a", "$s", "", "+", "#"}, 3) {
		if checkFilter(filter) != nil {
			continue
		}
		pattern := regexp.MustCompile("^" + strings.NewReplacer("/#", "(/.*)?", "#", ".*", "+", "[^/]*", "$", `\$`).Replace(filter) + "$")
		for _, topic := range topics {
			matches[filter] = append(matches[filter], pattern.MatchString(topic) && strings.HasPrefix(topic, "$") == strings.HasPrefix(filter, "$"))
		}
	}
	for a, left := range matches {
		for b, right := range matches {
			want := false
			for i := range topics {
				want = want || left[i] && right[i]
			}
			if overlap(a, b) != want || overlap("$share/g/"+a, b) != want {
				t.Errorf("overlap(%q, %q) should be %v", a, b, want)
			}
		}
	}
}

func TestTextCannotChangeATopicsShape(t *testing.T) {
	if topic, err := Topic("rooms", "Küche 1", "$5"); topic != "rooms/Küche 1/$5" || err != nil {
		t.Errorf("got %q, %v", topic, err)
	}
	for _, level := range []string{"", "a/b", "+", "a#", "$SYS", "a\x00", "a\n", "\xff", "\uFFFF", strings.Repeat("x", 65535)} {
		if _, err := Topic(level, "x"); err == nil {
			t.Errorf("%.20q passes", level)
		}
	}
	for _, filters := range [][]string{nil, {""}, {"a/#/b"}, {"a+"}, {"a#"}, {"a/+", "+/b"}} {
		if checkFilters(filters) == nil {
			t.Errorf("%q passes", filters)
		}
	}
}

func TestAddresses(t *testing.T) {
	secured := []string{"mqtts://h"}
	for address, want := range map[string]string{
		"h": "h:1883", "h:1": "h:1", "[::1]:2": "[::1]:2", "tcp://h:3/": "h:3", "mqtts://h": "h:8883",
		"": "", "ws://h": "", "me:hunter2@h": "", "h/path": "", "h:port": "",
	} {
		got, secure, err := Broker{Address: address}.endpoint()
		if got != want || (err != nil) != (want == "") || secure != slices.Contains(secured, address) {
			t.Errorf("%q gives %q, %v, %v", address, got, secure, err)
		}
	}
}
