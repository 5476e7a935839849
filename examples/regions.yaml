# yaml-language-server: $schema=../docs/pipeline.schema.json
# The orders of each region. An order names only its city, so the region comes from a table.
version: 1

operators:
  orders: {kind: file-source, path: data/orders.csv}
  cities: {kind: file-source, path: data/cities.csv}
  regions: {kind: lookup, on: {city: name}}
  time: {kind: event-time, column: ts, lag: 1h}
  weekly: {kind: aggregate, window: {size: 1w}, by: region}
  print: {kind: file-sink}

connections:
  - orders -> regions -> time -> weekly -> print
  - cities -> regions.table
