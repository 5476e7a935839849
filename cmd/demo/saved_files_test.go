package main

import (
	"encoding/json"
	"slices"
	"testing"
)

// savedFile is a small input as people save it, with the right output or the words that its refusal needs.
type savedFile struct {
	Kind      string
	Files     map[string]string
	Args      []string
	Stdout    string
	FailsWith []string `json:"fails_with"`
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	var cases []savedFile
	must(t, json.Unmarshal([]byte(readFile(t, "testdata", "saved_files.json")), &cases))
	for _, c := range cases {
		t.Run(c.Kind, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			for name, text := range c.Files {
				writeFile(t, []byte(text), dir, name)
			}
			if c.FailsWith != nil {
				p := newProcess(t, dir, c.Args...)
				if p.Run() == nil {
					t.Errorf("it gave exit code 0 and\n%s", &p.stdout)
				}
				expectSaid(t, p, c.FailsWith...)
				return
			}
			if got := runDemo(t, dir, 0, c.Args...).stdout.String(); got != c.Stdout {
				t.Errorf("the flags gave\n%swant\n%s", got, c.Stdout)
			}
			writeFile(t, runDemo(t, dir, 0, append(slices.Clip(c.Args), "--print-pipeline")...).stdout.Bytes(), dir, "printed.yaml")
			if got := runDemo(t, dir, 0, "run", "printed.yaml").stdout.String(); got != c.Stdout {
				t.Errorf("the printed file gave\n%swant\n%s", got, c.Stdout)
			}
		})
	}
}
