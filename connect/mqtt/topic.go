package mqtt

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Topic joins levels into a topic. It refuses a level that is empty or holds a slash,
// so that text from outside cannot change the topic's shape, and any topic that [To] would refuse.
func Topic(levels ...string) (string, error) {
	for i, level := range levels {
		if level == "" {
			return "", fmt.Errorf("level %d of the topic is empty", i+1)
		}
		if strings.Contains(level, "/") {
			return "", fmt.Errorf("%.100q cannot be one level of a topic, as it holds a slash", level)
		}
	}
	topic := strings.Join(levels, "/")
	return topic, checkTopic(topic)
}

func checkTopic(topic string) error {
	err := checkText(topic)
	switch {
	case strings.ContainsAny(topic, "+#"):
		err = errors.New("+ and # are wildcards")
	case strings.HasPrefix(topic, "$"):
		err = errors.New("those that start with $ are the broker's")
	}
	if err != nil {
		return fmt.Errorf("%.100q cannot be a topic: %w", topic, err)
	}
	return nil
}

// checkText refuses what a broker may close the connection for, and what Paho would cut short.
func checkText(text string) error {
	switch {
	case text == "":
		return errors.New("it is empty")
	case len(text) > math.MaxUint16:
		return fmt.Errorf("it is over the limit of %d bytes", math.MaxUint16)
	case !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Noncharacter_Code_Point) }):
		return errors.New("it holds a control character, or is not UTF-8")
	}
	return nil
}

func checkFilters(filters []string) error {
	if len(filters) == 0 {
		return errors.New("there is no topic to subscribe to")
	}
	for i, filter := range filters {
		if err := checkFilter(filter); err != nil {
			return fmt.Errorf("%.100q cannot be subscribed to: %w", filter, err)
		}
		if j := slices.IndexFunc(filters[:i], func(earlier string) bool { return overlap(earlier, filter) }); j >= 0 {
			return fmt.Errorf("%q and %q overlap, so the broker may send a message once for each", filters[j], filter)
		}
	}
	return nil
}

func checkFilter(filter string) error {
	levels := strings.Split(filter, "/")
	for i, level := range levels {
		if strings.ContainsAny(level, "+#") && level != "+" && (level != "#" || i < len(levels)-1) {
			return errors.New("+ must be a whole level, and # the whole last level")
		}
	}
	return checkText(filter)
}

// overlap reports whether some topic matches both filters.
func overlap(a, b string) bool {
	left, right := matchedLevels(a), matchedLevels(b)
	// No wildcard matches the $ that starts a topic.
	if strings.HasPrefix(left[0], "$") != strings.HasPrefix(right[0], "$") {
		return false
	}
	for len(left) > 0 && len(right) > 0 && left[0] != "#" && right[0] != "#" {
		if left[0] != right[0] && left[0] != "+" && right[0] != "+" {
			return false
		}
		left, right = left[1:], right[1:]
	}
	rest := []string{"#"}
	return len(left)+len(right) == 0 || slices.Equal(left, rest) || slices.Equal(right, rest)
}

// matchedLevels leaves out the prefix of a shared subscription.
func matchedLevels(filter string) []string {
	levels := strings.Split(filter, "/")
	if isShared(filter) && len(levels) > 2 {
		return levels[2:]
	}
	return levels
}

func isShared(filter string) bool { return strings.HasPrefix(filter, "$share/") }
