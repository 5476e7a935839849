# yaml-language-server: $schema=../docs/pipeline.schema.json
# The two items that have taken the most so far, brought up to date each day.
version: 1

operators:
  orders: {kind: file-source, path: data/orders.csv}
  time: {kind: event-time, column: ts, lag: 1h}
  takings: {kind: running, by: item, every: 1d, compute: {takings: sum(price * quantity)}}
  leaders: {kind: running-top, n: 2, rank: takings, every: 1d}
  print: {kind: file-sink}

connections:
  - orders -> time -> takings -> leaders -> print
