defaults: {timezone: Europe/Berlin, env: {LANG: C.UTF-8}}

calendars:
  norway: {weekdays: [mon, tue, wed, thu, fri], holidays: NO, closed: [2027-12-24]}
connections:
  plant: "sqlite:///plant.db"
  warehouse: "${env:WAREHOUSE_URL}"
channels:
  ops: {mail: "mailto://localhost?to=ops@example.com&from=duly@example.com"}
locks:
  warehouse-db: 2
projects:
  finance: {serial: true}

tasks:
  backup:
    description: Sauvegarde de la société
    command: pg_dump shop | gzip > shop.gz
    schedule: "30 2 * * *"
    timeout: 1h
    retries: 3
    notify: ops
  report:
    python: reports.monthly:build
    params: {region: south, share: 0.25}
    project: finance
    priority: -10
    schedule: {monthly: {days: [last]}, at: [18:30, 6:30], calendar: norway, if_closed: previous}
  readings:
    copy: {from: plant, to: warehouse, source: readings, time_column: ts}
    window: {start: "*-2mo", lag: 1m}
    locks: [warehouse-db]
    schedule: every 15m
  refresh:
    steps:
      - {name: totals, sql: {connection: warehouse, run: "delete from totals"}}
      - {name: ping, http: "https://bi.example.com/refresh"}
    schedule: {event: {type: succeeded, tasks: [readings]}}
