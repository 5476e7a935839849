version: 1

checkpoints: {dir: state, keep: 1}
operators:
  rows: {kind: file-source, path: a.csv}
  unique: {kind: deduplicate, by: city, within-rows: 100}
  out: {kind: file-sink, path: out.csv}
connections:
  - rows -> unique -> out
