// The server's advice names commands and flags. In a browser it names the control that does the same.
const CONTROLS = [
  [/Pass --overwrite to replace (it|them)/, "To replace $1, tick “Replace definitions that come from elsewhere”"],
  [/Pass --format with one of: .*/, "Choose one under Format."],
  [/Import this file with --format system-crontab/, "Under Format, choose “System crontab”"],
  [/needs --format crontab/, "needs the format “Crontab”"],
  [/Give it with --vars FILE or --var \S+/, "Give it a value under 'vars' in the file"],
  [/, or give it with --vars or --var/, ""],
  [/Pass --keep to change later periods, or start it now: duly .*/, "Tick “Keep the change for later periods too”, or close this and start it now."],
  [/Pass --draft to try the draft/, "To try the draft, tick “Try the draft” under Run now"],
  [/Try it with --draft, or run: duly .*/, "Tick “Try the draft”, or deploy it."],
  [/Save one with `duly apply --draft`, or run it without --draft/, "Untick “Try the draft”"],
  [/Pass --skip-data if that is meant/, "Save again to be asked"],
  [/or pass --force to let/, "or press Force free to let"],
  [/Free it with: duly .*/, "Press Free to end that hold."],
  [/Name one: duly run .* -p item=PATH/, "Name one under Parameters, as item=PATH."],
  [/(Start a new one|Start a new run|Name the step to repeat with --from, or start a new run): duly .*/, "To start a new run, press Run now on the task's page."],
  [/or let that task catch up: duly .*/, "or run that task, so that it catches up."],
  [/use `duly backfill`/, "choose More, then Backfill"],
  [/stop it with `duly cancel (\d+)`/, "cancel run $1 on its page"],
  [/To go on: duly timetable resume .*/, "Press Resume."],
  [/Start it: duly timetable start .*/, "Press Start."],
  [/To start it now all the same: duly .*/, "To start it all the same, press its start button."],
  [/Deploy it: duly deploy .*/, "Deploy it on its page."],
  [/: duly watermark .*/, ", set Data start in the task's schedule editor."],
  [/If it replaces that one, run: duly delete .*/, "If it replaces that one, delete that on its page."],
  [/`duly list` shows/, "The Tasks page shows"],
  [/`duly (runs|nodes)` (shows|lists)/, (_, page, verb) => `The ${page[0].toUpperCase() + page.slice(1)} page ${verb}`],
  [/`duly (lock|user|token)(?: list)?` (shows|lists)/, (_, page, verb) => `The ${page[0].toUpperCase() + page.slice(1)}s page ${verb}`],
  [/`duly show .* --history` lists/, "Its revisions page lists"],
  [/`duly timetable (?:show|periods)[^`]*` lists/, "Its page lists"],
  [/Define (?:it|one) under (?:`(\w+):`|'(\w+)s')(?: in a task file| and apply it)?/, (_, section, kind) => `Add it on the ${(section ?? `${kind}s`).replace(/^./, (it) => it.toUpperCase())} page`],
  [/Add 'window' to its definition/, "Tick “Keep a watermark” in the task's editor"],
  [/set short_months: last/, "choose “Run on its last day”"],
  [/For the last one of each month, write days: \[.*\]/, "For the last one of each month, choose “By weekday”"],
  [/Add all: true, or leave it out/, "Tick “Wait until it has happened to each of them”, or leave it out"],
  [/Use if_closed: skip/, "Under “On a closed day”, choose Skip"],
  [/Use overlap: queue/, "Under “If it still runs”, choose Queue"],
  [/Name one with 'calendar'/, "Choose one under Calendar"],
  [/give either 'days', or both 'weeks' and 'weekdays'.*/i, "Give some days, or choose at least one week and one weekday."],
  [/Add 'at', such as at: "06:30", or 'repeat' or 'start'/, "Fill in Times of day, or give a start time"],
  [/a channel needs 'mail', 'url' or 'event_log'/i, "A channel needs mail, a URL or an event log"],
  [/Give 'weekdays', or list the dates under 'open'/, "Choose some weekdays, or click the days that are open"],
];

export const forConsole = (text) => CONTROLS.reduce((said, [advice, control]) => said.replace(advice, control), text);

/** Rewords the messages that the server has rendered into a page or a dialog. */
export function reword(scope) {
  for (const message of scope.querySelectorAll("[data-message]")) message.textContent = forConsole(message.textContent);
}
