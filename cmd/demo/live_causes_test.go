package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/weir/weir/internal/browsertest"
)

func TestThePageNamesASlowOrRestartingOperator(t *testing.T) {
	t.Parallel()
	tab, dir := browsertest.New(t), t.TempDir()
	writePipeline(t, dir, "restart.yaml", `
operators:
  in: {kind: file-source, path: "-"}
  double: {kind: map, set: {twice: 2 * n}, supervision: {attempts: 2, backoff: 10m}}
  out: {kind: discard}
connections: [in -> double -> out]`)
	restarting := startPaged(t, dir, "run restart.yaml")
	send(t, restarting.in, "n\n1\nmany\n")
	restarting.openIn(tab)
	tab.AwaitText(".card.culprit.severe", "double", "restarting")
	tab.AwaitText("#alerts .cause", "Attempt 1 failed", "10m", `"many"`)

	writePipeline(t, dir, "slow.yaml", `
operators:
  in: {kind: beacon, set: {text: "'%s'"}}
  search: {kind: filter, where: 'text matches "(a|aa){40}[bc]"'}
  out: {kind: discard}
connections: [in -> search -> out]`, strings.Repeat("a", 200))
	slow := startPaged(t, dir, "run slow.yaml")
	slow.openIn(tab)
	tab.AwaitText("#alerts .cause", "search is the slowest operator")
	tab.Await(`[...document.querySelectorAll(".culprit .name")].map(name => name.textContent).join() === "search"`)
}

func TestThePageOfOneWindowForAllInput(t *testing.T) {
	t.Parallel()
	tab := browsertest.New(t)
	r := startPaged(t, t.TempDir(), "aggregate --window all --by city")
	send(t, r.in, "city,n\nOslo,1\nLima,2\n")
	r.openIn(tab)
	tab.AwaitText(".card.culprit", "window", "waits for the end")
	tab.AwaitText("#tiles", "No window closes until the input ends")
	tab.AwaitText("#notes", "--state-memory")
	wantOnPage(t, tab, `/lag|WithStateBudget/.test(byId("notes").innerText + byId("alerts").innerText)`, "false")
}

func TestThePageOfAJobWithStateOnDisk(t *testing.T) {
	t.Parallel()
	tab, dir := browsertest.New(t), t.TempDir()
	visits := []byte("ts,user\n")
	for i := range 30_000 {
		visits = fmt.Appendf(visits, "1,user-%d\n", i)
	}
	writeFile(t, visits, dir, "visits.csv")
	const command = "aggregate visits.csv --follow --time ts --lag 1s --window 1h --by user --out out.csv --state state --state-memory 1MB --ui-keys"
	r := startPaged(t, dir, command)
	r.openIn(tab)
	tab.AwaitText("#state", "30,000 keys", "B on disk", "No key has as much as 1%")
	tab.AwaitText("#tiles", "B on disk")
	tab.Eval(`(byId("lookup-key").value = "user-0", byId("lookup").requestSubmit())`)
	tab.AwaitText("#lookup-result", `{"count":1}`)
	tab.AwaitText("#checkpoints table", "Size", "Took")
	must(t, r.Process.Signal(os.Interrupt))
	tab.AwaitText("#alerts .ending", "interrupted", "Its progress is saved in state", "30,000 rows read")
}
