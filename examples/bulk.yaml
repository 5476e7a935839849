# yaml-language-server: $schema=../docs/pipeline.schema.json
# Customers who try single items, and then buy in bulk within six hours.
version: 1

operators:
  orders: {kind: file-source, path: data/orders.csv}
  time: {kind: event-time, column: ts, lag: 1h}
  bulk:
    kind: match
    by: customer
    pattern: single{3,} many
    define: {single: quantity == 1, many: quantity >= 4}
    within: 6h
    compute: {tries: count(single), item: many.item}
  print: {kind: file-sink}

connections:
  - orders -> time -> bulk -> print
