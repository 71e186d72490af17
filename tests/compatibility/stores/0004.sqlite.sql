BEGIN TRANSACTION;
CREATE TABLE "duly_alert_state" (
	kind TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	since BIGINT NOT NULL, 
	quiet_until BIGINT NOT NULL, 
	run_id BIGINT, 
	PRIMARY KEY (kind, subject)
)
 WITHOUT ROWID

;
INSERT INTO "duly_alert_state" VALUES('failing','boot',1799056920000000,1799143320000000,3);
INSERT INTO "duly_alert_state" VALUES('missed','tick/s6643b8d7ea800',1799056980000000,1799078580000000,NULL);
CREATE TABLE duly_alerts (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	at BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	task TEXT NOT NULL, 
	project TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	run_id BIGINT, 
	fencing_token INTEGER, 
	due_at BIGINT, 
	node TEXT, 
	channel TEXT, 
	via TEXT, 
	state TEXT NOT NULL, 
	next_try_at BIGINT, 
	tries BIGINT DEFAULT 0 NOT NULL, 
	error TEXT, 
	delivered_at BIGINT
);
INSERT INTO "duly_alerts" VALUES(1,1799056920000000,'breach','readings','default','readings ran too long','It ran for longer than 1m. (max_runtime)',1,1,1799056800000000,'here-14694-fbca9d','default','mail','pending',1799056920000000,0,NULL,NULL);
INSERT INTO "duly_alerts" VALUES(2,1799056920000000,'failure','boot','default','boot failed','It exited with 1. (exit_code)',3,1,1799056800000000,'here-14694-fbca9d','default','mail','pending',1799056920000000,0,NULL,NULL);
INSERT INTO "duly_alerts" VALUES(3,1799056980000000,'missed','tick','default','tick missed 2 runs','No scheduler was there in time, and misfire is run_once. (misfire)',4,0,1799056860000000,NULL,'default','mail','pending',1799056980000000,0,NULL,NULL);
CREATE TABLE duly_applied_files (
	source TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	PRIMARY KEY (source)
);
INSERT INTO "duly_applied_files" VALUES('file:/srv/jobs/tasks.yaml','0000000000000000000000000000000000000000000000000000000000000000');
CREATE TABLE duly_attempts (
	run_id BIGINT NOT NULL, 
	attempt INTEGER NOT NULL, 
	revision INTEGER NOT NULL, 
	state TEXT NOT NULL, 
	reason TEXT, 
	message TEXT, 
	worker TEXT, 
	exit_code INTEGER, 
	started_at BIGINT, 
	ended_at BIGINT, 
	PRIMARY KEY (run_id, attempt)
);
INSERT INTO "duly_attempts" VALUES(2,1,1,'failed','exit_code','It exited with 1.','here-14694-fbca9d',1,1799056800000000,1799056920000000);
CREATE TABLE duly_audit (
	id INTEGER NOT NULL, 
	at BIGINT NOT NULL, 
	actor TEXT NOT NULL, 
	action TEXT NOT NULL, 
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	project TEXT, 
	detail TEXT, 
	reason TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "duly_audit" VALUES(1,1799056800000000,'tester','add','calendar','workdays',NULL,'from program',NULL);
INSERT INTO "duly_audit" VALUES(2,1799056800000000,'tester','add','connection','plant',NULL,'from program',NULL);
INSERT INTO "duly_audit" VALUES(3,1799056800000000,'tester','add','connection','warehouse',NULL,'from program',NULL);
INSERT INTO "duly_audit" VALUES(4,1799056800000000,'tester','add','channel','default',NULL,'from program',NULL);
INSERT INTO "duly_audit" VALUES(5,1799056800000000,'tester','add','lock','db',NULL,'from program',NULL);
INSERT INTO "duly_audit" VALUES(6,1799056800000000,'tester','add','project','finance',NULL,'from program',NULL);
INSERT INTO "duly_audit" VALUES(7,1799056800000000,'tester','add','timetable','night',NULL,'from program',NULL);
INSERT INTO "duly_audit" VALUES(8,1799056800000000,'tester','add','task','tick','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(9,1799056800000000,'tester','add','task','readings','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(10,1799056800000000,'tester','add','task','report','finance','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(11,1799056800000000,'tester','add','task','package','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(12,1799056800000000,'tester','add','task','both','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(13,1799056800000000,'tester','add','task','boot','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(14,1799056800000000,'tester','add','task','declared','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(15,1799056800000000,'tester','start','timetable','night',NULL,NULL,NULL);
INSERT INTO "duly_audit" VALUES(16,1799056980000000,'tester','draft','task','tick','default','revision 2, from program',NULL);
INSERT INTO "duly_audit" VALUES(17,1799056980000000,'tester','pause','task','report','finance',NULL,'audit');
INSERT INTO "duly_audit" VALUES(18,1799056980000000,'tester','plan pause','task','tick','default','from 2027-02-01T22:00:00.000000+00:00 until 2027-02-02T00:00:00.000000+00:00','upgrade');
INSERT INTO "duly_audit" VALUES(19,1799056980000000,'tester','run','task','package','default','run 6',NULL);
INSERT INTO "duly_audit" VALUES(20,1799056980000000,'tester','backfill','task','readings','default','2027-01-01T10:03:00.000000+00:00 to 2027-01-02T10:03:00.000000+00:00',NULL);
INSERT INTO "duly_audit" VALUES(21,1799056980000000,'tester','hold','lock','db',NULL,NULL,'upgrade');
INSERT INTO "duly_audit" VALUES(22,1799056980000000,'tester','add','task','rebuild','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(23,1799056980000000,'tester','run','task','rebuild','default','run 8',NULL);
INSERT INTO "duly_audit" VALUES(24,1799056980000000,'tester','hold','lock','index',NULL,NULL,NULL);
INSERT INTO "duly_audit" VALUES(25,1799056980000000,'tester','free','lock','index',NULL,'tester',NULL);
INSERT INTO "duly_audit" VALUES(26,1799056980000000,'tester','add','task','partner','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(27,1799056980000000,'tester','add','task','far','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(28,1799056980000000,'tester','ping_url','task','far','default','made',NULL);
INSERT INTO "duly_audit" VALUES(29,1799056980000000,'tester','create','user','viewer',NULL,'viewer of all projects',NULL);
INSERT INTO "duly_audit" VALUES(30,1799056980000000,'tester','create','token','monitor',NULL,'viewer of all projects',NULL);
INSERT INTO "duly_audit" VALUES(31,1799056980000000,'viewer','login','user','viewer',NULL,'from 127.0.0.1',NULL);
CREATE TABLE duly_backfills (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	task TEXT NOT NULL, 
	span_start BIGINT NOT NULL, 
	span_end BIGINT NOT NULL, 
	reached BIGINT NOT NULL, 
	chunk BIGINT
, root_id BIGINT);
INSERT INTO "duly_backfills" VALUES(1,'readings',1798797780000000,1798884180000000,1798797780000000,NULL,NULL);
CREATE TABLE duly_boots (
	task TEXT NOT NULL, 
	host TEXT NOT NULL, 
	boot_id TEXT NOT NULL, 
	PRIMARY KEY (task, host)
);
INSERT INTO "duly_boots" VALUES('boot','here','a boot');
CREATE TABLE duly_breaches (
	task TEXT NOT NULL, 
	expectation TEXT NOT NULL, 
	dedup_key TEXT NOT NULL, 
	run_id BIGINT, 
	at BIGINT NOT NULL, message TEXT, 
	PRIMARY KEY (task, expectation, dedup_key)
);
INSERT INTO "duly_breaches" VALUES('readings','max_runtime','1',1,1799056920000000,'It ran for longer than 1m.');
CREATE TABLE duly_buckets (
	width BIGINT NOT NULL, 
	start BIGINT NOT NULL, 
	task TEXT NOT NULL, 
	runs BIGINT DEFAULT 0 NOT NULL, 
	errors BIGINT DEFAULT 0 NOT NULL, 
	duration BIGINT DEFAULT 0 NOT NULL, 
	rows_read BIGINT, 
	rows_written BIGINT, 
	read_time BIGINT, 
	write_time BIGINT, 
	PRIMARY KEY (width, start, task)
)
 WITHOUT ROWID

;
INSERT INTO "duly_buckets" VALUES(10000000,1799056920000000,'boot',1,1,120000000,NULL,NULL,NULL,NULL);
INSERT INTO "duly_buckets" VALUES(10000000,1799056920000000,'readings',1,0,120000000,5,5,NULL,NULL);
INSERT INTO "duly_buckets" VALUES(10000000,1799056920000000,'tick',1,1,120000000,NULL,NULL,NULL,NULL);
INSERT INTO "duly_buckets" VALUES(900000000,1799056800000000,'boot',1,1,120000000,NULL,NULL,NULL,NULL);
INSERT INTO "duly_buckets" VALUES(900000000,1799056800000000,'readings',1,0,120000000,5,5,NULL,NULL);
INSERT INTO "duly_buckets" VALUES(900000000,1799056800000000,'tick',1,1,120000000,NULL,NULL,NULL,NULL);
INSERT INTO "duly_buckets" VALUES(7200000000,1799056800000000,'boot',1,1,120000000,NULL,NULL,NULL,NULL);
INSERT INTO "duly_buckets" VALUES(7200000000,1799056800000000,'readings',1,0,120000000,5,5,NULL,NULL);
INSERT INTO "duly_buckets" VALUES(7200000000,1799056800000000,'tick',1,1,120000000,NULL,NULL,NULL,NULL);
CREATE TABLE duly_definitions (
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	body TEXT NOT NULL, 
	written_by TEXT NOT NULL, 
	changed_at BIGINT NOT NULL, 
	PRIMARY KEY (kind, name)
);
INSERT INTO "duly_definitions" VALUES('calendar','workdays','{"weekdays":["mon","tue","wed","thu","fri"],"holidays":["DE-BY"],"closed":["2027-12-24"]}','program',1799056800000000);
INSERT INTO "duly_definitions" VALUES('connection','plant','{"url":"sqlite:///plant.db"}','program',1799056800000000);
INSERT INTO "duly_definitions" VALUES('connection','warehouse','{"url":"${env:WAREHOUSE_URL}"}','program',1799056800000000);
INSERT INTO "duly_definitions" VALUES('channel','default','{"mail":"mailto://localhost?to=ops@example.com"}','program',1799056800000000);
INSERT INTO "duly_definitions" VALUES('lock','db','{"capacity":2}','program',1799056800000000);
INSERT INTO "duly_definitions" VALUES('project','finance','{"serial":true}','program',1799056800000000);
INSERT INTO "duly_definitions" VALUES('timetable','night','{"turnaround":"06:00","timezone":"UTC","entries":[{"task":"package","at":"22:00"}]}','program',1799056800000000);
CREATE TABLE duly_entries (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	timetable TEXT NOT NULL, 
	period_id BIGINT NOT NULL, 
	last_period_id BIGINT NOT NULL, 
	name TEXT NOT NULL, 
	task TEXT NOT NULL, 
	project TEXT, 
	spec TEXT NOT NULL, 
	due_at BIGINT NOT NULL, 
	closed_day TEXT, 
	verbatim BOOLEAN, 
	changed_by TEXT, 
	state TEXT NOT NULL, 
	reason TEXT, 
	message TEXT, 
	run_id BIGINT, 
	started_by TEXT, 
	started_at BIGINT, 
	ended_at BIGINT
);
INSERT INTO "duly_entries" VALUES(1,'night',1,1,'package','package','default','{"task":"package","at":"22:00"}',1799100000000000,NULL,NULL,NULL,'waiting',NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE duly_events (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	subscriber TEXT NOT NULL, 
	type TEXT NOT NULL, 
	task TEXT NOT NULL, 
	run_id BIGINT, 
	result TEXT, 
	at BIGINT NOT NULL, 
	parked BOOLEAN NOT NULL
, window_start BIGINT, window_end BIGINT, business_date TEXT);
INSERT INTO "duly_events" VALUES(1,'both','succeeded','readings',1,'{"rows":5}',1799056920000000,1,1798970400000000,1799056800000000,'2027-01-03');
CREATE TABLE duly_idempotency_keys (
	digest TEXT NOT NULL, 
	request TEXT NOT NULL, 
	run_id BIGINT NOT NULL, 
	expires_at BIGINT NOT NULL, response TEXT, 
	PRIMARY KEY (digest)
);
INSERT INTO "duly_idempotency_keys" VALUES('cc74668726af16257855755d6b9a9b202cfe7e117261832b6585a0da9c51abad','fe1827af7b653ac824057ef90e5f055e8ad71bd669ff6a29e1cdcaba5875a2c2',6,1799143380000000,NULL);
CREATE TABLE duly_links (
	owner_kind TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	target_kind TEXT NOT NULL, 
	target TEXT NOT NULL, 
	role TEXT NOT NULL, 
	PRIMARY KEY (owner_kind, owner, target_kind, target, role)
);
INSERT INTO "duly_links" VALUES('timetable','night','task','package','use');
INSERT INTO "duly_links" VALUES('task','tick','lock','db','use');
INSERT INTO "duly_links" VALUES('task','readings','connection','plant','use');
INSERT INTO "duly_links" VALUES('task','readings','connection','warehouse','use');
INSERT INTO "duly_links" VALUES('task','report','calendar','workdays','use');
INSERT INTO "duly_links" VALUES('task','package','task','report','step');
INSERT INTO "duly_links" VALUES('task','both','task','readings','event');
INSERT INTO "duly_links" VALUES('task','both','task','report','event');
INSERT INTO "duly_links" VALUES('task','rebuild','lock','index','use');
CREATE TABLE "duly_lock_holders" (
	lock TEXT NOT NULL, 
	slot INTEGER NOT NULL, 
	"exclusive" BOOLEAN NOT NULL, 
	run_id BIGINT, 
	holder TEXT NOT NULL, 
	reason TEXT, 
	since BIGINT NOT NULL, 
	PRIMARY KEY (lock, slot)
);
INSERT INTO "duly_lock_holders" VALUES('task:report',0,0,6,'package',NULL,1799056980000000);
INSERT INTO "duly_lock_holders" VALUES('db',-1,1,NULL,'tester','upgrade',1799056980000000);
CREATE TABLE duly_login_tries (
	subject TEXT NOT NULL, 
	tries INTEGER NOT NULL, 
	expires_at BIGINT NOT NULL, 
	PRIMARY KEY (subject)
);
INSERT INTO "duly_login_tries" VALUES('127.0.0.1',1,1799057280000000);
INSERT INTO "duly_login_tries" VALUES('f374b3ec3eb1c704f796629434d57bc31cfcffe2da169eda232f414bd0fadf86',1,1799057280000000);
CREATE TABLE duly_logs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	run_id BIGINT NOT NULL, 
	fencing_token INTEGER NOT NULL, 
	line INTEGER, 
	attempt INTEGER NOT NULL, 
	task TEXT NOT NULL, 
	project TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	level TEXT NOT NULL, 
	text TEXT NOT NULL, 
	step TEXT, 
	item TEXT
, rank INTEGER DEFAULT 1 NOT NULL);
INSERT INTO "duly_logs" VALUES(1,2,1,NULL,1,'tick','default',1799056800000000,'info','Started',NULL,NULL,0);
INSERT INTO "duly_logs" VALUES(2,2,1,NULL,1,'tick','default',1799056920000000,'error','Failed after 120000 ms (exit_code): It exited with 1.',NULL,NULL,2);
CREATE TABLE "duly_meta" (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "duly_meta" VALUES('zone_rules','2026f ae00ff7');
INSERT INTO "duly_meta" VALUES('generation','f1bf87b641d00fa9');
INSERT INTO "duly_meta" VALUES('tallied_until','1799056920000000');
CREATE TABLE duly_nodes (
	id TEXT NOT NULL, 
	service TEXT, 
	host TEXT NOT NULL, 
	pid INTEGER NOT NULL, 
	roles TEXT NOT NULL, 
	categories TEXT, 
	concurrency INTEGER NOT NULL, 
	only_task TEXT, 
	version TEXT NOT NULL, 
	boot_id TEXT NOT NULL, 
	booted_at BIGINT NOT NULL, 
	lease BIGINT NOT NULL, 
	state TEXT NOT NULL, 
	started_at BIGINT NOT NULL, 
	heartbeat_at BIGINT NOT NULL, 
	clock_skew BIGINT DEFAULT 0 NOT NULL, 
	reloads BIGINT DEFAULT 0 NOT NULL, console_url TEXT, 
	PRIMARY KEY (id)
);
INSERT INTO "duly_nodes" VALUES('here-14694-fbca9d',NULL,'here',14694,'["worker"]',NULL,32,NULL,'0.1.0','a boot',1799056740000000,15000000,'active',1799056800000000,1799056980000000,-369760327413,0,NULL);
INSERT INTO "duly_nodes" VALUES('here-14694-68c52e',NULL,'here',14694,'["worker"]',NULL,32,NULL,'0.1.0','a boot',1799056740000000,15000000,'active',1799056800000000,1799056980000000,-369760311445,0,NULL);
CREATE TABLE duly_notes (
	run_id BIGINT NOT NULL, 
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (run_id, name)
);
INSERT INTO "duly_notes" VALUES(6,'a note','1');
CREATE TABLE duly_parts (
	run_id BIGINT NOT NULL, 
	step TEXT NOT NULL, 
	item TEXT NOT NULL, 
	state TEXT NOT NULL, 
	attempt INTEGER NOT NULL, 
	position INTEGER NOT NULL, 
	started_at BIGINT, 
	ended_at BIGINT, 
	reason TEXT, 
	message TEXT, 
	exit_code INTEGER, 
	result TEXT, 
	value TEXT, 
	PRIMARY KEY (run_id, step, item)
);
INSERT INTO "duly_parts" VALUES(6,'first','','succeeded',1,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE duly_periods (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	timetable TEXT NOT NULL, 
	timing TEXT NOT NULL, 
	day TEXT NOT NULL, 
	begins_at BIGINT NOT NULL, 
	ends_at BIGINT NOT NULL, 
	opened_at BIGINT NOT NULL, 
	opened_by TEXT, 
	closed_at BIGINT, 
	closed_by TEXT
);
INSERT INTO "duly_periods" VALUES(1,'night','{"turnaround":"06:00","timezone":"UTC"}','2027-01-04',1799042400000000,1799128800000000,1799056800000000,'tester',NULL,NULL);
CREATE TABLE duly_ping_keys (
	task TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	PRIMARY KEY (task)
);
INSERT INTO "duly_ping_keys" VALUES('far','6317acbc5ce715bf2da93851bdaf86272b8ecfcdb79be97237078814726e7b23',1799056980000000);
CREATE TABLE duly_positions (
	task TEXT NOT NULL, 
	name TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	PRIMARY KEY (task, name)
);
INSERT INTO "duly_positions" VALUES('readings','line 1',1799056800000000);
CREATE TABLE duly_registrations (
	node TEXT NOT NULL, 
	task TEXT NOT NULL, 
	PRIMARY KEY (node, task)
)
 WITHOUT ROWID

;
INSERT INTO "duly_registrations" VALUES('here-14694-68c52e','declared');
CREATE TABLE duly_reservations (
	lock TEXT NOT NULL, 
	run_id BIGINT NOT NULL, 
	PRIMARY KEY (lock, run_id)
);
INSERT INTO "duly_reservations" VALUES('index',8);
CREATE TABLE duly_revisions (
	task TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	definition TEXT NOT NULL, 
	params TEXT, 
	schedule TEXT, 
	saved_at BIGINT NOT NULL, 
	saved_by TEXT NOT NULL, 
	PRIMARY KEY (task, number)
)
 WITHOUT ROWID

;
INSERT INTO "duly_revisions" VALUES('boot',1,'{"command":"true","folder":"/srv/jobs","timezone":"UTC"}',NULL,'{"at_startup":true}',1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('both',1,'{"command":"true","folder":"/srv/jobs","timezone":"UTC"}',NULL,'{"event":{"type":"succeeded","tasks":["readings","report"],"all":true}}',1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('declared',1,'{"python":"app:declared","folder":"/srv/jobs","registered":true,"timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('far',1,'{"external":{},"folder":"/srv/jobs","timezone":"UTC"}',NULL,'{"cron":"@daily"}',1799056980000000,'tester');
INSERT INTO "duly_revisions" VALUES('package',1,'{"steps":[{"command":"true","name":"first"},{"name":"report","task":"report"}],"folder":"/srv/jobs","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('partner',1,'{"command":"true","folder":"/srv/jobs","timezone":"UTC"}',NULL,'{"file":{"glob":"in/*.csv"}}',1799056980000000,'tester');
INSERT INTO "duly_revisions" VALUES('readings',1,'{"copy":{"from":"plant","source":"readings","to":"warehouse","time_column":"ts"},"window":{"start":"*-1d"},"expect":{"max_runtime":{"limit":"1m"}},"folder":"/srv/jobs","timezone":"UTC"}',NULL,'{"cron":"0 * * * *"}',1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('rebuild',1,'{"command":"true","locks":[{"name":"index","mode":"exclusive"}],"folder":"/srv/jobs","timezone":"UTC"}',NULL,NULL,1799056980000000,'tester');
INSERT INTO "duly_revisions" VALUES('report',1,'{"python":"reports:build","project":"finance","folder":"/srv/jobs","timezone":"UTC"}',NULL,'{"monthly":{"days":["4th open"]},"at":["18:00"],"calendar":"workdays"}',1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('tick',1,'{"command":"true","retries":{"count":1,"delay":"1s"},"locks":[{"name":"db"}],"folder":"/srv/jobs","timezone":"UTC"}',NULL,'{"every":"1m"}',1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('tick',2,'{"command":"echo next","retries":{"count":1,"delay":"1s"},"locks":[{"name":"db"}],"folder":"/srv/jobs","timezone":"UTC"}',NULL,'{"every":"1m"}',1799056980000000,'tester');
CREATE TABLE "duly_run_counts" (
	task TEXT NOT NULL, 
	runs BIGINT DEFAULT 0 NOT NULL, 
	PRIMARY KEY (task)
)
 WITHOUT ROWID

;
INSERT INTO "duly_run_counts" VALUES('boot',1);
INSERT INTO "duly_run_counts" VALUES('readings',1);
CREATE TABLE duly_runs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	task TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	project TEXT NOT NULL, 
	category TEXT NOT NULL, 
	host TEXT, 
	priority INTEGER NOT NULL, 
	registered BOOLEAN NOT NULL, 
	serial BOOLEAN NOT NULL, 
	required_locks TEXT, 
	pausable BOOLEAN NOT NULL, 
	origin TEXT NOT NULL, 
	source TEXT, 
	occurrence BIGINT NOT NULL, 
	due_at BIGINT NOT NULL, 
	nominal_at BIGINT NOT NULL, 
	not_before BIGINT, 
	params TEXT, 
	options TEXT, 
	state TEXT NOT NULL, 
	reason TEXT, 
	message TEXT, 
	occurrences BIGINT DEFAULT 1 NOT NULL, 
	last_due_at BIGINT, 
	attempt BIGINT DEFAULT 0 NOT NULL, 
	failures BIGINT DEFAULT 0 NOT NULL, 
	fencing_token BIGINT DEFAULT 0 NOT NULL, 
	worker TEXT, 
	stop TEXT, 
	started_at BIGINT, 
	ended_at BIGINT, 
	exit_code INTEGER, 
	window_start BIGINT, 
	window_end BIGINT, 
	result TEXT, 
	rows_read BIGINT, 
	rows_written BIGINT, 
	read_time BIGINT, 
	write_time BIGINT, 
	errors BIGINT, 
	cpu_time BIGINT, 
	peak_memory BIGINT, 
	progress DOUBLE
, force BOOLEAN DEFAULT false NOT NULL, draft BOOLEAN DEFAULT false NOT NULL, expect TEXT CONSTRAINT duly_runs_state CHECK (CASE WHEN ended_at IS NULL THEN state IN ('queued', 'running') ELSE state IN ('succeeded', 'failed', 'cancelled', 'skipped', 'missed') END), blocked_by TEXT CONSTRAINT duly_runs_blocked_by CHECK (CASE WHEN blocked_by IS NULL THEN true ELSE state = 'queued' END), business_date TEXT DEFAULT '' NOT NULL, "key" TEXT, concurrent BOOLEAN DEFAULT false NOT NULL);
INSERT INTO "duly_runs" VALUES(1,'readings',1,'default','default',NULL,0,0,1,NULL,1,'schedule','s6643b8d7ea800',1799056800000000,1799056800000000,1799056800000000,NULL,NULL,'{"window":{"watermark":1798970400000000,"moves":0,"start":1798970400000000,"goal":1799056800000000}}','succeeded',NULL,NULL,1,NULL,1,0,1,'here-14694-fbca9d',NULL,1799056800000000,1799056920000000,NULL,1798970400000000,1799056800000000,'{"rows":5}',5,5,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,'2027-01-03',NULL,0);
INSERT INTO "duly_runs" VALUES(2,'tick',1,'default','default',NULL,0,0,1,'[["db","shared","wait"]]',1,'schedule','s6643b8d7ea800',1799056800000000,1799056800000000,1799056800000000,NULL,NULL,NULL,'succeeded',NULL,NULL,1,NULL,2,1,2,'here-14694-fbca9d',NULL,1799056980000000,1799056980000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,'2027-01-04',NULL,0);
INSERT INTO "duly_runs" VALUES(3,'boot',1,'default','default','here',0,0,0,NULL,1,'schedule','bhere/a boot',1799056800000000,1799056800000000,1799056800000000,NULL,NULL,NULL,'failed','exit_code','It exited with 1.',1,NULL,1,0,1,'here-14694-fbca9d',NULL,1799056800000000,1799056920000000,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,'2027-01-04',NULL,0);
INSERT INTO "duly_runs" VALUES(4,'tick',1,'default','default',NULL,0,0,1,'[["db","shared","wait"]]',1,'schedule','s6643b8d7ea800',1799056860000000,1799056860000000,1799056860000000,NULL,NULL,NULL,'missed','misfire','No scheduler was there in time, and misfire is run_once.',2,1799056920000000,0,0,0,NULL,NULL,NULL,1799056980000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,'2027-01-04',NULL,0);
INSERT INTO "duly_runs" VALUES(5,'tick',1,'default','default',NULL,0,0,1,'[["db","shared","wait"]]',1,'schedule','s6643b8d7ea800',1799056980000000,1799056980000000,1799056980000000,NULL,NULL,NULL,'skipped','overlap','An earlier run had started and not ended.',1,NULL,0,0,0,NULL,NULL,NULL,1799056980000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,'2027-01-04',NULL,0);
INSERT INTO "duly_runs" VALUES(6,'package',1,'default','default',NULL,0,0,1,'[["task:report","shared","wait"]]',0,'hand',NULL,1799056980000000,1799056980000000,1799056980000000,NULL,'{"n":1}','{"started_by":"tester","literal_params":true,"subtask_revisions":{"report":1}}','running',NULL,NULL,1,NULL,1,0,1,'here-14694-fbca9d',NULL,1799056980000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,'2027-01-04',NULL,0);
INSERT INTO "duly_runs" VALUES(7,'readings',1,'default','default',NULL,0,0,1,NULL,0,'backfill',NULL,1799056980000000,1799056980000000,1799056980000000,NULL,NULL,'{"started_by":"tester","backfill_id":1}','queued',NULL,NULL,1,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,'2027-01-04',NULL,0);
INSERT INTO "duly_runs" VALUES(8,'rebuild',1,'default','default',NULL,0,0,1,'[["index","exclusive","wait"]]',0,'hand',NULL,1799056980000000,1799056980000000,1799056980000000,NULL,NULL,'{"started_by":"tester"}','queued',NULL,NULL,1,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,'2027-01-04',NULL,0);
INSERT INTO "duly_runs" VALUES(9,'partner',1,'default','default',NULL,0,0,1,NULL,1,'file','f48fde10cda430905',1799056980000000,1799056980000000,1799056980000000,NULL,NULL,'{"cause":{"type":"file","task":null,"run_id":null,"path":"/srv/jobs/in/a.csv"},"file":{"glob":"in/*.csv","name":"a.csv","stamp":"2 0 0","digest":"0000000000000000000000000000000000000000000000000000000000000000"}}','queued',NULL,NULL,1,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,NULL,NULL,'2027-01-04',NULL,0);
CREATE TABLE duly_samples (
	id INTEGER NOT NULL, 
	task TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	duration BIGINT NOT NULL, 
	failed BOOLEAN NOT NULL, 
	rows_read BIGINT, 
	rows_written BIGINT, 
	read_time BIGINT, 
	write_time BIGINT, 
	errors BIGINT, 
	PRIMARY KEY (id)
);
INSERT INTO "duly_samples" VALUES(1,'tick',1799056980000000,0,0,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE duly_seen_files (
	trigger_id BIGINT NOT NULL, 
	name TEXT NOT NULL, 
	stamp TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	place TEXT NOT NULL, 
	run_id BIGINT NOT NULL, 
	missing_since BIGINT, 
	PRIMARY KEY (trigger_id, name)
)
 WITHOUT ROWID

;
INSERT INTO "duly_seen_files" VALUES(1,'a key','2 0 0','0000000000000000000000000000000000000000000000000000000000000000','a place',9,NULL);
CREATE TABLE duly_sessions (
	digest TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	expires_at BIGINT NOT NULL, 
	PRIMARY KEY (digest)
);
INSERT INTO "duly_sessions" VALUES('da7c6c97219cdc08483ac0013892e2f3f7ab6900732cd1f2fabbc557198a341a','viewer',1800266580000000);
CREATE TABLE duly_setup_codes (
	digest TEXT NOT NULL, 
	expires_at BIGINT NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE "duly_task_status" (
	task TEXT NOT NULL, 
	last_run_id BIGINT, 
	last_state TEXT, 
	last_run_at BIGINT, 
	last_success_at BIGINT, 
	last_result TEXT, 
	failures BIGINT DEFAULT 0 NOT NULL, 
	watermark BIGINT, 
	moves BIGINT DEFAULT 0 NOT NULL, 
	PRIMARY KEY (task)
)
 WITHOUT ROWID

;
INSERT INTO "duly_task_status" VALUES('boot',3,'failed',1799056800000000,NULL,NULL,1,NULL,0);
INSERT INTO "duly_task_status" VALUES('both',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_task_status" VALUES('declared',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_task_status" VALUES('far',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_task_status" VALUES('package',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_task_status" VALUES('partner',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_task_status" VALUES('readings',1,'succeeded',1799056800000000,1799056920000000,'{"rows":5}',0,1799056800000000,0);
INSERT INTO "duly_task_status" VALUES('rebuild',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_task_status" VALUES('report',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_task_status" VALUES('tick',2,'succeeded',1799056980000000,1799056980000000,NULL,0,NULL,0);
CREATE TABLE duly_tasks (
	name TEXT NOT NULL, 
	revision INTEGER, 
	draft INTEGER, 
	written_by TEXT NOT NULL, 
	zone_implied BOOLEAN NOT NULL, 
	created_at BIGINT NOT NULL, 
	changed_at BIGINT NOT NULL, 
	project TEXT NOT NULL, 
	category TEXT NOT NULL, 
	host TEXT, 
	priority INTEGER NOT NULL, 
	registered BOOLEAN NOT NULL, 
	serial BOOLEAN NOT NULL, 
	required_locks TEXT, 
	windowed BOOLEAN NOT NULL, 
	watched BOOLEAN NOT NULL, 
	pipeline TEXT NOT NULL, 
	timezone TEXT NOT NULL, 
	kind TEXT, 
	rule TEXT, 
	schedule_description TEXT, 
	anchor BIGINT, 
	epoch BIGINT, 
	cursor BIGINT, 
	next_due BIGINT, 
	next_run BIGINT, 
	ends_at BIGINT, 
	paused_at BIGINT, 
	paused_by TEXT, 
	pause_reason TEXT, 
	resumed_at BIGINT, expects_success BOOLEAN DEFAULT false NOT NULL, names_channels BOOLEAN DEFAULT false NOT NULL, untimed BOOLEAN DEFAULT false NOT NULL, paused_until BIGINT, pause_changes_at BIGINT, pause_holds_all BOOLEAN DEFAULT false NOT NULL, hold_ended_at BIGINT, concurrency BIGINT, keep_runs BIGINT, keep_runs_for BIGINT, report_within BIGINT, 
	PRIMARY KEY (name)
);
INSERT INTO "duly_tasks" VALUES('tick',1,2,'program',0,1799056800000000,1799056980000000,'default','default',NULL,0,0,1,'[["db","shared","wait"]]',0,0,'true','UTC','every','{"timezone":"UTC","every":"1m"}','Every 1m',1799056800000000,1799056800000000,1799056980000000,1799057040000000,1799057040000000,NULL,NULL,NULL,NULL,NULL,0,0,0,NULL,1801519200000000,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('readings',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,1,1,'plant.readings → warehouse.readings','UTC','cron','{"timezone":"UTC","cron":"0 * * * *"}','Every hour',1799056800000000,1799056800000000,1799056800000000,1799060400000000,1799060400000000,NULL,NULL,NULL,NULL,NULL,0,0,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('report',1,NULL,'program',0,1799056800000000,1799056800000000,'finance','default',NULL,0,0,1,NULL,0,0,'reports:build','UTC','monthly','{"timezone":"UTC","monthly":{"days":["4th open"]},"at":["18:00"],"calendar":"workdays"}','Every month on the 4th open day at 18:00, when workdays is open',1799056800000000,1799056800000000,1799056799999999,NULL,NULL,NULL,1799056980000000,'tester','audit',NULL,0,0,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('package',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,0,0,'first → report','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('both',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,0,0,'true','UTC','event','{"timezone":"UTC","event":{"type":"succeeded","tasks":["readings","report"],"all":true}}','When readings and report have both succeeded',1799056800000000,1799056800000000,1799056799999999,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,1,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('boot',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,0,0,'true','UTC','at_startup','{"timezone":"UTC","at_startup":true}','At startup',1799056800000000,1799056800000000,1799056799999999,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,1,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('declared',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,1,1,NULL,0,0,'app:declared','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('rebuild',1,NULL,'program',0,1799056980000000,1799056980000000,'default','default',NULL,0,0,1,'[["index","exclusive","wait"]]',0,0,'true','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,0,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('partner',1,NULL,'program',0,1799056980000000,1799056980000000,'default','default',NULL,0,0,1,NULL,0,0,'true','UTC','file','{"timezone":"UTC","file":{"glob":"in/*.csv"}}','When a file arrives at in/*.csv',1799056980000000,1799056980000000,1799056979999999,NULL,NULL,NULL,NULL,NULL,NULL,NULL,0,0,1,NULL,NULL,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('far',1,NULL,'program',0,1799056980000000,1799056980000000,'default','default',NULL,0,0,1,NULL,0,0,'runs elsewhere','UTC','cron','{"timezone":"UTC","cron":"@daily"}','Every day at 00:00',1799056980000000,1799056980000000,1799056979999999,1799107200000000,1799107200000000,NULL,NULL,NULL,NULL,NULL,0,0,0,NULL,NULL,0,NULL,NULL,NULL,NULL,600000000);
CREATE TABLE duly_timed_pauses (
	id INTEGER NOT NULL, 
	task TEXT NOT NULL, 
	begins_at BIGINT NOT NULL, 
	ends_at BIGINT, 
	paused_by TEXT NOT NULL, 
	reason TEXT, 
	scope TEXT NOT NULL, holds_all BOOLEAN DEFAULT false NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "duly_timed_pauses" VALUES(1,'tick',1801519200000000,1801526400000000,'tester','upgrade','by name',0);
CREATE TABLE duly_timetables (
	name TEXT NOT NULL, 
	period_id BIGINT, 
	first_period_id BIGINT, 
	next_due BIGINT, 
	seen_at BIGINT, 
	epoch BIGINT DEFAULT 0 NOT NULL, 
	suspended_at BIGINT, 
	suspended_by TEXT, 
	suspend_reason TEXT, 
	holds_steps BOOLEAN, 
	alerted TEXT, 
	fault TEXT, resumed_at BIGINT, entries_written BIGINT, 
	PRIMARY KEY (name)
);
INSERT INTO "duly_timetables" VALUES('night',1,1,1799100000000000,1799056800000000,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE duly_tokens (
	name TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	role TEXT NOT NULL, 
	projects TEXT, 
	created_by TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	expires_at BIGINT, tasks TEXT, 
	PRIMARY KEY (name)
);
INSERT INTO "duly_tokens" VALUES('monitor','5a76cf7ccce5088118c0d9b636e1815d146302ec49adad96fff34e2043eeb25a','viewer',NULL,'tester',1799056980000000,NULL,NULL);
CREATE TABLE duly_triggers (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	task TEXT, 
	node TEXT, 
	token TEXT, 
	waiting TEXT, 
	problem TEXT, 
	problem_since BIGINT, 
	alerted BOOLEAN DEFAULT false NOT NULL, 
	unused_since BIGINT
);
INSERT INTO "duly_triggers" VALUES(1,'partner','here-14694-fbca9d','faeb6956f8507018',NULL,NULL,NULL,0,NULL);
CREATE TABLE duly_users (
	folded TEXT NOT NULL, 
	name TEXT NOT NULL, 
	password_hash TEXT NOT NULL, 
	role TEXT NOT NULL, 
	projects TEXT, 
	created_at BIGINT NOT NULL, 
	last_login_at BIGINT, tasks TEXT, 
	PRIMARY KEY (folded)
);
INSERT INTO "duly_users" VALUES('viewer','viewer','$argon2id$v=19$m=65536,t=3,p=4$YoR2qgqiPNu+wZAOksvrFw$+W0F3WaPpCjGqvai0QDEjvPJLGioZXGopZj3bDJ3RQI','viewer',NULL,1799056980000000,1799056980000000,NULL);
CREATE TABLE duly_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT duly_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "duly_version" VALUES('0004');
CREATE TABLE duly_wakeups (
	id INTEGER NOT NULL, 
	blocker TEXT NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "duly_wakeups" VALUES(1,'lock:index');
CREATE INDEX duly_alerts_pending ON duly_alerts (channel, via, next_try_at) WHERE state = 'pending';
CREATE INDEX duly_alerts_task ON duly_alerts (task, id);
CREATE INDEX duly_alerts_time ON duly_alerts (at);
CREATE INDEX duly_alerts_undelivered ON duly_alerts (id) WHERE state IN ('pending', 'failed');
CREATE INDEX duly_audit_subject ON duly_audit (name, id);
CREATE INDEX duly_backfills_task ON duly_backfills (task);
CREATE INDEX duly_breaches_run ON duly_breaches (run_id);
CREATE INDEX duly_buckets_errors ON duly_buckets (width, task, start, errors) WHERE errors > 0;
CREATE INDEX duly_entries_period ON duly_entries (timetable, last_period_id);
CREATE INDEX duly_entries_task ON duly_entries (task, due_at);
CREATE INDEX duly_entries_under_way ON duly_entries (timetable) WHERE state = 'queued';
CREATE INDEX duly_entries_waiting ON duly_entries (timetable, due_at) WHERE state = 'waiting';
CREATE INDEX duly_events_subscriber ON duly_events (subscriber);
CREATE INDEX duly_idempotency_keys_expiry ON duly_idempotency_keys (expires_at);
CREATE INDEX duly_links_target ON duly_links (target_kind, target);
CREATE INDEX duly_login_tries_expiry ON duly_login_tries (expires_at);
CREATE INDEX duly_logs_alarming ON duly_logs (at) WHERE level IN ('error', 'warning');
CREATE UNIQUE INDEX duly_logs_run ON duly_logs (run_id, fencing_token, line);
CREATE INDEX duly_logs_task ON duly_logs (task, at);
CREATE INDEX duly_logs_time ON duly_logs (at);
CREATE INDEX duly_periods_timetable ON duly_periods (timetable, id);
CREATE INDEX duly_runs_alarming ON duly_runs (ended_at) WHERE (state IN ('failed', 'missed') OR errors > 0);
CREATE INDEX duly_runs_contended ON duly_runs (id) WHERE state = 'queued' AND required_locks IS NOT NULL;
CREATE INDEX duly_runs_ended ON duly_runs (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX duly_runs_long ON duly_runs (started_at) WHERE ended_at - started_at > 1000000;
CREATE UNIQUE INDEX duly_runs_occurrence ON duly_runs (task, occurrence, source);
CREATE INDEX duly_runs_running ON duly_runs (worker) WHERE state = 'running';
CREATE INDEX duly_sessions_expiry ON duly_sessions (expires_at);
CREATE INDEX duly_sessions_owner ON duly_sessions (owner);
CREATE INDEX duly_tasks_due ON duly_tasks (next_due, priority DESC, name) WHERE next_due IS NOT NULL;
CREATE INDEX duly_tasks_paused ON duly_tasks (name) WHERE paused_at IS NOT NULL;
CREATE INDEX duly_tasks_watched ON duly_tasks (name) WHERE watched;
CREATE UNIQUE INDEX duly_tokens_digest ON duly_tokens (digest);
CREATE INDEX duly_runs_retryable ON duly_runs (state, id) WHERE state IN ('failed', 'cancelled', 'skipped', 'missed');
CREATE INDEX duly_tasks_untimed ON duly_tasks (kind) WHERE untimed;
CREATE INDEX duly_alert_state_due ON duly_alert_state (kind, quiet_until);
CREATE INDEX duly_lock_holders_run ON duly_lock_holders (run_id);
CREATE INDEX duly_run_counts_runs ON duly_run_counts (runs);
CREATE INDEX duly_runs_queue ON duly_runs ((category || CASE WHEN registered THEN '/registered/' ELSE '//' END || coalesce(host, '')), priority DESC, due_at, task, id) WHERE state = 'queued' AND blocked_by IS NULL;
CREATE INDEX duly_runs_blocked ON duly_runs (blocked_by, priority DESC, due_at, task, id) WHERE blocked_by IS NOT NULL;
CREATE INDEX duly_runs_delayed ON duly_runs (not_before) WHERE blocked_by IN ('due', 'delay');
CREATE INDEX duly_runs_requeued ON duly_runs (task) WHERE state = 'queued' AND fencing_token > 0;
CREATE INDEX duly_events_parked ON duly_events (subscriber, task) WHERE parked;
CREATE INDEX duly_events_fresh ON duly_events (subscriber, id) WHERE NOT parked;
CREATE INDEX duly_reservations_run ON duly_reservations (run_id);
CREATE INDEX duly_runs_dated ON duly_runs (business_date, task, ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX duly_timed_pauses_task ON duly_timed_pauses (task);
CREATE INDEX duly_tasks_pause_changes ON duly_tasks (pause_changes_at) WHERE pause_changes_at IS NOT NULL;
CREATE UNIQUE INDEX duly_runs_key ON duly_runs ("key") WHERE key IS NOT NULL AND ended_at IS NULL;
CREATE INDEX duly_runs_ended_key ON duly_runs ("key") WHERE key IS NOT NULL AND ended_at IS NOT NULL;
CREATE INDEX duly_runs_registered ON duly_runs (task, priority DESC, due_at, id) WHERE state = 'queued' AND blocked_by IS NULL AND registered;
CREATE UNIQUE INDEX duly_runs_one_at_a_time ON duly_runs (task, (CASE WHEN concurrent THEN id ELSE 0 END)) WHERE state = 'running' AND serial;
CREATE INDEX duly_runs_pending ON duly_runs (task, (CASE WHEN blocked_by = 'due' AND origin = 'hand' THEN -1 WHEN NOT serial OR blocked_by = 'due' THEN 0 WHEN pausable THEN 2 ELSE 1 END), id) WHERE ended_at IS NULL;
CREATE INDEX duly_tasks_limited ON duly_tasks (name) WHERE coalesce(concurrency, keep_runs, keep_runs_for) > 0;
CREATE INDEX duly_tasks_external ON duly_tasks (name) WHERE report_within IS NOT NULL;
CREATE UNIQUE INDEX duly_triggers_task ON duly_triggers (task);
CREATE UNIQUE INDEX duly_ping_keys_digest ON duly_ping_keys (digest);
CREATE INDEX duly_audit_repairs ON duly_audit (at) WHERE action IN ('mark', 'retry');
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('duly_periods',1);
INSERT INTO "sqlite_sequence" VALUES('duly_entries',1);
INSERT INTO "sqlite_sequence" VALUES('duly_runs',9);
INSERT INTO "sqlite_sequence" VALUES('duly_alerts',3);
INSERT INTO "sqlite_sequence" VALUES('duly_events',1);
INSERT INTO "sqlite_sequence" VALUES('duly_logs',2);
INSERT INTO "sqlite_sequence" VALUES('duly_backfills',1);
INSERT INTO "sqlite_sequence" VALUES('duly_triggers',1);
COMMIT;
