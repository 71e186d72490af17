defaults: {timezone: Europe/Berlin, project: finance, timeout: 10m}

calendars:
  workdays: {weekdays: mon-fri, holidays: DE-BY}

locks:
  ledger: {capacity: 2}

tasks:
  collect:
    description: Take the day's sales into the ledger.
    command: [python3, ledger.py, collect]
    locks: [ledger]
  post:
    description: Post what has been collected.
    command: [python3, ledger.py, post]
    locks: [{name: ledger, mode: exclusive}]
    when: {succeeded: collect, same_date: true, wait: 1h}
  backup:
    command: [python3, ledger.py, backup]
    locks: [ledger]

  close:
    description: Close last month, once the ledger is up to date.
    command: [python3, ledger.py, close]
    locks: [{name: ledger, mode: exclusive}]
    when: {succeeded: post, same_date: true, wait: 3h}
    schedule: {monthly: {days: [4th open]}, at: "23:30", calendar: workdays}
  statement:
    command: [python3, ledger.py, statement]
    locks: [ledger]
    schedule: {event: {type: succeeded, tasks: [close]}}
  tax:
    command: [python3, ledger.py, tax]
    locks: [ledger]
    schedule: {event: {type: succeeded, tasks: [close]}}
  publish:
    description: Pack both reports, and send them once a person has looked.
    steps:
      - {name: pack, command: [python3, ledger.py, pack]}
      - {name: sign-off, approve: {message: "Send the reports of the close of {business_date}?", wait: 2d}}
      - {name: send, command: [python3, ledger.py, send]}
    schedule: {event: {type: succeeded, tasks: [statement, tax], all: true, same_date: true}}
    expect:
      finish_by: {limit: "08:00", predict: true}

timetables:
  night:
    turnaround: "18:00"
    entries:
      - {task: collect, at: "22:00", calendar: workdays}
      - {task: post, at: "23:00", calendar: workdays}
      - {task: backup, at: "02:30"}
