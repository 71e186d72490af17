connections:
  warehouse: sqlite:///warehouse.db

tasks:
  partner-orders:
    description: Load each file of orders that the partner sends, and then archive it.
    schedule: {file: {glob: "in/*.csv", stable_for: 5s}}
    retries: 2
    steps:
      # `upsert` makes the load safe to repeat, and lets a later file correct an order.
      - name: load
        copy: {from_file: "{item}", to: warehouse, target: orders, write: upsert, key: order_id}
      - name: archive
        files: {action: archive, folder: in, to: "archive/{due_at:%Y-%m-%d}-run-{run_id}.zip"}
