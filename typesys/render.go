package typesys

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
)

// Conversion is a way to turn a message into a string.
type Conversion uint8

const (
	// NoConversion means that no choice was made.
	NoConversion Conversion = iota
	// HeaderAndBody gives the header as compact JSON with sorted keys, then the body.
	HeaderAndBody
	// BodyOnly gives the body alone.
	BodyOnly
)

const conversionChoices = "header-and-body or body-only"

// String returns none, header-and-body or body-only.
func (c Conversion) String() string {
	if c > BodyOnly {
		return fmt.Sprintf("Conversion(%d)", uint8(c))
	}
	return [...]string{NoConversion: "none", HeaderAndBody: "header-and-body", BodyOnly: "body-only"}[c]
}

// ParseConversion reads what [Conversion.String] writes. Empty text is NoConversion.
func ParseConversion(text string) (Conversion, error) {
	for c := NoConversion; c <= BodyOnly; c++ {
		if text == "" || text == c.String() {
			return c, nil
		}
	}
	return NoConversion, fmt.Errorf("unknown conversion %q: choose %s", text, conversionChoices)
}

// Render turns the message into a string. Text and bytes in the body are used as
// they are, a number takes the shortest form that reads back exactly, an inner
// message is rendered with its header, and anything else becomes JSON.
func (m Message) Render(choice Conversion) (string, error) {
	if choice != HeaderAndBody && choice != BodyOnly {
		return "", fmt.Errorf("a message needs a conversion to become a string: choose %s", conversionChoices)
	}
	if err := m.checkNesting(); err != nil {
		return "", err
	}
	if choice == BodyOnly {
		return renderBody(m.Body)
	}
	return renderBody(m)
}

func renderBody(body any) (string, error) {
	switch body := body.(type) {
	case nil:
		return "", nil
	case string:
		return body, nil
	case []byte:
		return string(body), nil
	case byte:
		return string([]byte{body}), nil
	case float32:
		if wide := float64(body); math.IsNaN(wide) || math.IsInf(wide, 0) {
			return renderBody(wide)
		}
	case float64:
		if math.IsNaN(body) || math.IsInf(body, 0) { // JSON has no form for these
			return strconv.FormatFloat(body, 'g', -1, 64), nil
		}
	case Message:
		header, err := body.headerJSON()
		if err != nil {
			return "", err
		}
		text, err := renderBody(body.Body)
		if err != nil {
			return "", err
		}
		return string(header) + text, nil
	}
	text, err := compactJSON("body", body)
	return string(text), err
}

func (m Message) headerJSON() ([]byte, error) {
	if len(m.Header) == 0 {
		return []byte("{}"), nil
	}
	return compactJSON("header", m.Header)
}

func compactJSON(part string, value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, fmt.Errorf("message %s has no JSON form: %w", part, err)
	}
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), nil
}
