BEGIN TRANSACTION;
CREATE TABLE duly_alerts (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	at BIGINT NOT NULL, 
	kind TEXT NOT NULL, 
	task TEXT NOT NULL, 
	project TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	cause TEXT NOT NULL, 
	run_id BIGINT, 
	claim INTEGER, 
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
INSERT INTO "duly_alerts" VALUES(1,1799056800000000,'failure','retried','default','retried failed','It exited with 1. (exit_code)',4,1,1799056800000000,'old-1','default','mail','pending',1799056800000000,0,NULL,NULL);
INSERT INTO "duly_alerts" VALUES(2,1799057160000000,'breach','stale','default','stale has not succeeded for 2m','It has never succeeded, and should succeed every 2m. (success_every)',NULL,NULL,NULL,NULL,'default','mail','pending',1799057160000000,0,NULL,NULL);
CREATE TABLE duly_applied_files (
	source TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	PRIMARY KEY (source)
);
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
INSERT INTO "duly_attempts" VALUES(5,1,1,'failed','exit_code','exit code 1','old-1',1,1799056800000000,1799056800000000);
INSERT INTO "duly_attempts" VALUES(12,1,1,'failed','worker_lost','The worker old-2 stopped answering. How far the job came is not known.','old-2',NULL,1799056800000000,1799056800000000);
INSERT INTO "duly_attempts" VALUES(14,1,1,'failed','worker_lost','The worker old-3 stopped answering. How far the job came is not known.','old-3',NULL,1799056800000000,1799056800000000);
INSERT INTO "duly_attempts" VALUES(14,2,1,'failed','worker_lost','The worker old-4 stopped answering. How far the job came is not known.','old-4',NULL,1799056800000000,1799056800000000);
INSERT INTO "duly_attempts" VALUES(14,3,1,'failed','worker_lost','The worker old-5 stopped answering. How far the job came is not known.','old-5',NULL,1799056800000000,1799056800000000);
INSERT INTO "duly_attempts" VALUES(14,4,1,'failed','worker_lost','The worker old-6 stopped answering. How far the job came is not known.','old-6',NULL,1799056800000000,1799056800000000);
INSERT INTO "duly_attempts" VALUES(14,5,1,'failed','worker_lost','The worker old-7 stopped answering. How far the job came is not known.','old-7',NULL,1799056800000000,1799056800000000);
INSERT INTO "duly_attempts" VALUES(5,2,1,'failed','exit_code','exit code 1','old-1',1,1799057160000000,1799057160000000);
INSERT INTO "duly_attempts" VALUES(4,1,1,'failed','exit_code','It exited with 1.','old-1',1,1799056800000000,1799056800000000);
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
INSERT INTO "duly_audit" VALUES(1,1799056800000000,'tester','add','channel','default',NULL,'from program',NULL);
INSERT INTO "duly_audit" VALUES(2,1799056800000000,'tester','add','channel','ops',NULL,'from program',NULL);
INSERT INTO "duly_audit" VALUES(3,1799056800000000,'tester','add','project','books',NULL,'from program',NULL);
INSERT INTO "duly_audit" VALUES(4,1799056800000000,'tester','add','timetable','night',NULL,'from program',NULL);
INSERT INTO "duly_audit" VALUES(5,1799056800000000,'tester','add','task','overlapping','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(6,1799056800000000,'tester','add','task','holder','books','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(7,1799056800000000,'tester','add','task','waiter','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(8,1799056800000000,'tester','add','task','forced','books','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(9,1799056800000000,'tester','add','task','upstream','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(10,1799056800000000,'tester','add','task','follower','books','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(11,1799056800000000,'tester','add','task','drafted','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(12,1799056800000000,'tester','add','task','verbatim','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(13,1799056800000000,'tester','add','task','member','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(14,1799056800000000,'tester','add','task','package','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(15,1799056800000000,'tester','add','task','catching-up','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(16,1799056800000000,'tester','add','task','backfilled','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(17,1799056800000000,'tester','add','task','flaky','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(18,1799056800000000,'tester','add','task','retried','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(19,1799056800000000,'tester','add','task','conditional','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(20,1799056800000000,'tester','add','task','cancelled','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(21,1799056800000000,'tester','add','task','atomic','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(22,1799056800000000,'tester','add','task','fatal','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(23,1799056800000000,'tester','add','task','entry','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(24,1799056800000000,'tester','add','task','hurried','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(25,1799056800000000,'tester','add','task','stale','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(26,1799056800000000,'tester','add','task','stale-ops','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(27,1799056800000000,'tester','add','task','stale-quiet','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(28,1799056800000000,'tester','add','task','purged','default','revision 1, from program',NULL);
INSERT INTO "duly_audit" VALUES(29,1799056800000000,'tester','start','timetable','night',NULL,NULL,NULL);
INSERT INTO "duly_audit" VALUES(30,1799056800000000,'tester','run','task','holder','books','run 2',NULL);
INSERT INTO "duly_audit" VALUES(31,1799056800000000,'tester','run','task','waiter','default','run 3',NULL);
INSERT INTO "duly_audit" VALUES(32,1799056800000000,'tester','run','task','retried','default','run 4',NULL);
INSERT INTO "duly_audit" VALUES(33,1799056800000000,'tester','hold','lock','gate',NULL,NULL,'upgrade');
INSERT INTO "duly_audit" VALUES(34,1799056800000000,'tester','run','task','flaky','default','run 5',NULL);
INSERT INTO "duly_audit" VALUES(35,1799056800000000,'tester','run','task','conditional','default','run 6',NULL);
INSERT INTO "duly_audit" VALUES(36,1799056800000000,'tester','run','task','catching-up','default','run 7',NULL);
INSERT INTO "duly_audit" VALUES(37,1799056800000000,'tester','backfill','task','backfilled','default','2027-01-04T01:00:00.000000+00:00 to 2027-01-04T04:00:00.000000+00:00',NULL);
INSERT INTO "duly_audit" VALUES(38,1799056800000000,'tester','run','task','upstream','default','run 11',NULL);
INSERT INTO "duly_audit" VALUES(39,1799056800000000,'tester','run','task','atomic','default','run 12',NULL);
INSERT INTO "duly_audit" VALUES(40,1799056800000000,'tester','run','task','fatal','default','run 14',NULL);
INSERT INTO "duly_audit" VALUES(41,1799057160000000,'tester','run','task','cancelled','default','run 17',NULL);
INSERT INTO "duly_audit" VALUES(42,1799057160000000,'tester','cancel','task','cancelled','default','run 17','not today');
INSERT INTO "duly_audit" VALUES(43,1799057160000000,'tester','retry','task','retried','default','run 4',NULL);
INSERT INTO "duly_audit" VALUES(44,1799057160000000,'tester','run','task','forced','books','run 18, forced',NULL);
INSERT INTO "duly_audit" VALUES(45,1799057160000000,'tester','run','task','verbatim','default','run 19',NULL);
INSERT INTO "duly_audit" VALUES(46,1799057160000000,'tester','run','task','package','default','run 20',NULL);
INSERT INTO "duly_audit" VALUES(47,1799057160000000,'tester','change','task','member','default','revision 2, from program',NULL);
INSERT INTO "duly_audit" VALUES(48,1799057160000000,'tester','draft','task','drafted','default','revision 2, from program',NULL);
INSERT INTO "duly_audit" VALUES(49,1799057160000000,'tester','run','task','drafted','default','run 21',NULL);
INSERT INTO "duly_audit" VALUES(50,1799057160000000,'tester','run','timetable','night',NULL,'hurried: run 22',NULL);
INSERT INTO "duly_audit" VALUES(51,1799057160000000,'tester','run','task','purged','default','run 23',NULL);
INSERT INTO "duly_audit" VALUES(52,1799057160000000,'tester','run','task','purged','default','run 24',NULL);
INSERT INTO "duly_audit" VALUES(53,1799057160000000,'tester','run','task','purged','default','run 25',NULL);
INSERT INTO "duly_audit" VALUES(54,1799057160000000,'tester','remove','task','purged','default',NULL,NULL);
INSERT INTO "duly_audit" VALUES(55,1799057160000000,'tester','purge','task','purged','default','ended runs of any age',NULL);
CREATE TABLE duly_backfills (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	task TEXT NOT NULL, 
	span_start BIGINT NOT NULL, 
	span_end BIGINT NOT NULL, 
	reached BIGINT NOT NULL, 
	chunk BIGINT
);
INSERT INTO "duly_backfills" VALUES(1,'backfilled',1799024400000000,1799035200000000,1799028000000000,NULL);
CREATE TABLE duly_boots (
	task TEXT NOT NULL, 
	host TEXT NOT NULL, 
	boot_id TEXT NOT NULL, 
	PRIMARY KEY (task, host)
);
CREATE TABLE duly_breaches (
	task TEXT NOT NULL, 
	expectation TEXT NOT NULL, 
	occasion TEXT NOT NULL, 
	run_id BIGINT, 
	at BIGINT NOT NULL, 
	PRIMARY KEY (task, expectation, occasion)
);
INSERT INTO "duly_breaches" VALUES('stale','success_every','None/None',NULL,1799057160000000);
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
CREATE TABLE duly_definitions (
	kind TEXT NOT NULL, 
	name TEXT NOT NULL, 
	body TEXT NOT NULL, 
	written_by TEXT NOT NULL, 
	changed_at BIGINT NOT NULL, 
	PRIMARY KEY (kind, name)
);
INSERT INTO "duly_definitions" VALUES('channel','default','{"mail":"mailto://localhost?to=default@example.com"}','program',1799056800000000);
INSERT INTO "duly_definitions" VALUES('channel','ops','{"mail":"mailto://localhost?to=ops@example.com"}','program',1799056800000000);
INSERT INTO "duly_definitions" VALUES('project','books','{"serial":true}','program',1799056800000000);
INSERT INTO "duly_definitions" VALUES('timetable','night','{"turnaround":"06:00","timezone":"Europe/Berlin","entries":[{"task":"entry","at":"11:05","expect":{"finish_by":{"limit":"11:09"}}},{"task":"hurried","at":"22:00"}]}','program',1799056800000000);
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
INSERT INTO "duly_entries" VALUES(1,'night',1,1,'entry','entry','default','{"task":"entry","at":"11:05","expect":{"finish_by":{"limit":"11:09"}}}',1799057100000000,NULL,NULL,NULL,'queued',NULL,NULL,16,NULL,NULL,NULL);
INSERT INTO "duly_entries" VALUES(2,'night',1,1,'hurried','hurried','default','{"task":"hurried","at":"22:00"}',1799096400000000,NULL,NULL,NULL,'queued',NULL,NULL,22,'tester',NULL,NULL);
CREATE TABLE duly_events (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	subscriber TEXT NOT NULL, 
	type TEXT NOT NULL, 
	task TEXT NOT NULL, 
	run_id BIGINT, 
	result TEXT, 
	at BIGINT NOT NULL, 
	parked BOOLEAN NOT NULL
);
CREATE TABLE duly_holds (
	lock TEXT NOT NULL, 
	place INTEGER NOT NULL, 
	"exclusive" BOOLEAN NOT NULL, 
	run_id BIGINT, 
	holder TEXT NOT NULL, 
	reason TEXT, 
	since BIGINT NOT NULL, 
	PRIMARY KEY (lock, place)
);
INSERT INTO "duly_holds" VALUES('project:books',0,0,2,'holder',NULL,1799056800000000);
INSERT INTO "duly_holds" VALUES('db',0,0,2,'holder',NULL,1799056800000000);
INSERT INTO "duly_holds" VALUES('gate',-1,1,NULL,'tester','upgrade',1799056800000000);
CREATE TABLE duly_idempotency_keys (
	digest TEXT NOT NULL, 
	request TEXT NOT NULL, 
	run_id BIGINT NOT NULL, 
	expires_at BIGINT NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE duly_links (
	owner_kind TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	target_kind TEXT NOT NULL, 
	target TEXT NOT NULL, 
	role TEXT NOT NULL, 
	PRIMARY KEY (owner_kind, owner, target_kind, target, role)
);
INSERT INTO "duly_links" VALUES('timetable','night','task','entry','use');
INSERT INTO "duly_links" VALUES('timetable','night','task','hurried','use');
INSERT INTO "duly_links" VALUES('task','holder','lock','db','use');
INSERT INTO "duly_links" VALUES('task','waiter','lock','db','use');
INSERT INTO "duly_links" VALUES('task','forced','lock','gate','use');
INSERT INTO "duly_links" VALUES('task','follower','task','upstream','event');
INSERT INTO "duly_links" VALUES('task','follower','lock','gate','use');
INSERT INTO "duly_links" VALUES('task','package','task','member','step');
INSERT INTO "duly_links" VALUES('task','retried','lock','gate','use');
INSERT INTO "duly_links" VALUES('task','entry','lock','gate','use');
INSERT INTO "duly_links" VALUES('task','stale-ops','channel','ops','use');
CREATE TABLE duly_login_tries (
	subject TEXT NOT NULL, 
	tries INTEGER NOT NULL, 
	expires_at BIGINT NOT NULL, 
	PRIMARY KEY (subject)
);
CREATE TABLE duly_logs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	run_id BIGINT NOT NULL, 
	claim INTEGER NOT NULL, 
	line INTEGER, 
	attempt INTEGER NOT NULL, 
	task TEXT NOT NULL, 
	project TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	level TEXT NOT NULL, 
	text TEXT NOT NULL, 
	step TEXT, 
	item TEXT
);
INSERT INTO "duly_logs" VALUES(1,5,1,0,1,'flaky','default',1799056800000000,'info','try 1',NULL,NULL);
INSERT INTO "duly_logs" VALUES(2,5,1,NULL,1,'flaky','default',1799056800000000,'info','Started',NULL,NULL);
INSERT INTO "duly_logs" VALUES(3,5,1,NULL,1,'flaky','default',1799056800000000,'error','Failed after 0 ms (exit_code): exit code 1',NULL,NULL);
INSERT INTO "duly_logs" VALUES(4,12,1,NULL,1,'atomic','default',1799056800000000,'info','Started',NULL,NULL);
INSERT INTO "duly_logs" VALUES(5,12,1,NULL,1,'atomic','default',1799056800000000,'error','Failed after 0 ms (worker_lost): The worker old-2 stopped answering. How far the job came is not known.',NULL,NULL);
INSERT INTO "duly_logs" VALUES(6,14,1,NULL,1,'fatal','default',1799056800000000,'info','Started',NULL,NULL);
INSERT INTO "duly_logs" VALUES(7,14,1,NULL,1,'fatal','default',1799056800000000,'error','Failed after 0 ms (worker_lost): The worker old-3 stopped answering. How far the job came is not known.',NULL,NULL);
INSERT INTO "duly_logs" VALUES(8,14,2,NULL,2,'fatal','default',1799056800000000,'info','Started attempt 2',NULL,NULL);
INSERT INTO "duly_logs" VALUES(9,14,2,NULL,2,'fatal','default',1799056800000000,'error','Failed after 0 ms (worker_lost): The worker old-4 stopped answering. How far the job came is not known.',NULL,NULL);
INSERT INTO "duly_logs" VALUES(10,14,3,NULL,3,'fatal','default',1799056800000000,'info','Started attempt 3',NULL,NULL);
INSERT INTO "duly_logs" VALUES(11,14,3,NULL,3,'fatal','default',1799056800000000,'error','Failed after 0 ms (worker_lost): The worker old-5 stopped answering. How far the job came is not known.',NULL,NULL);
INSERT INTO "duly_logs" VALUES(12,14,4,NULL,4,'fatal','default',1799056800000000,'info','Started attempt 4',NULL,NULL);
INSERT INTO "duly_logs" VALUES(13,14,4,NULL,4,'fatal','default',1799056800000000,'error','Failed after 0 ms (worker_lost): The worker old-6 stopped answering. How far the job came is not known.',NULL,NULL);
INSERT INTO "duly_logs" VALUES(14,14,5,NULL,5,'fatal','default',1799056800000000,'info','Started attempt 5',NULL,NULL);
INSERT INTO "duly_logs" VALUES(15,14,5,NULL,5,'fatal','default',1799056800000000,'error','Failed after 0 ms (worker_lost): The worker old-7 stopped answering. How far the job came is not known.',NULL,NULL);
INSERT INTO "duly_logs" VALUES(16,5,2,0,2,'flaky','default',1799057160000000,'info','try 2',NULL,NULL);
INSERT INTO "duly_logs" VALUES(17,5,2,NULL,2,'flaky','default',1799057160000000,'info','Started attempt 2',NULL,NULL);
INSERT INTO "duly_logs" VALUES(18,5,2,NULL,2,'flaky','default',1799057160000000,'error','Failed after 0 ms (exit_code): exit code 1',NULL,NULL);
INSERT INTO "duly_logs" VALUES(19,4,1,NULL,1,'retried','default',1799056800000000,'info','Started',NULL,NULL);
INSERT INTO "duly_logs" VALUES(20,4,1,NULL,1,'retried','default',1799056800000000,'error','Failed after 0 ms (exit_code): It exited with 1.',NULL,NULL);
CREATE TABLE duly_marks (
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (name)
);
INSERT INTO "duly_marks" VALUES('generation','12c9bf5c24e6e033');
INSERT INTO "duly_marks" VALUES('zone_rules','2026f ae00ff7');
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
	reloads BIGINT DEFAULT 0 NOT NULL, 
	PRIMARY KEY (id)
);
INSERT INTO "duly_nodes" VALUES('old-1',NULL,'here',22188,'["worker"]',NULL,32,NULL,'0.1.0','a boot',1799056740000000,15000000,'active',1799056800000000,1799057160000000,-777409022144,0);
INSERT INTO "duly_nodes" VALUES('old-2',NULL,'here',22188,'["worker"]',NULL,32,NULL,'0.1.0','a boot',1799056740000000,15000000,'lost',1799056800000000,1799056800000000,-777049480557,0);
INSERT INTO "duly_nodes" VALUES('old-3',NULL,'here',22188,'["worker"]',NULL,32,NULL,'0.1.0','a boot',1799056740000000,15000000,'lost',1799056800000000,1799056800000000,-777049369339,0);
INSERT INTO "duly_nodes" VALUES('old-4',NULL,'here',22188,'["worker"]',NULL,32,NULL,'0.1.0','a boot',1799056740000000,15000000,'lost',1799056800000000,1799056800000000,-777049329338,0);
INSERT INTO "duly_nodes" VALUES('old-5',NULL,'here',22188,'["worker"]',NULL,32,NULL,'0.1.0','a boot',1799056740000000,15000000,'lost',1799056800000000,1799056800000000,-777049277265,0);
INSERT INTO "duly_nodes" VALUES('old-6',NULL,'here',22188,'["worker"]',NULL,32,NULL,'0.1.0','a boot',1799056740000000,15000000,'lost',1799056800000000,1799056800000000,-777049241338,0);
INSERT INTO "duly_nodes" VALUES('old-7',NULL,'here',22188,'["worker"]',NULL,32,NULL,'0.1.0','a boot',1799056740000000,15000000,'lost',1799056800000000,1799056800000000,-777049201220,0);
CREATE TABLE duly_notes (
	run_id BIGINT NOT NULL, 
	name TEXT NOT NULL, 
	value TEXT NOT NULL, 
	PRIMARY KEY (run_id, name)
);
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
INSERT INTO "duly_parts" VALUES(12,'a','','succeeded',1,0,1799056800000000,1799056800000000,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_parts" VALUES(14,'a','','succeeded',1,0,1799056800000000,1799056800000000,NULL,NULL,NULL,NULL,NULL);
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
INSERT INTO "duly_periods" VALUES(1,'night','{"turnaround":"06:00","timezone":"Europe/Berlin"}','2027-01-04',1799038800000000,1799125200000000,1799056800000000,'tester',NULL,NULL);
CREATE TABLE duly_positions (
	task TEXT NOT NULL, 
	name TEXT NOT NULL, 
	at BIGINT NOT NULL, 
	PRIMARY KEY (task, name)
);
CREATE TABLE duly_registrations (
	node TEXT NOT NULL, 
	task TEXT NOT NULL, 
	PRIMARY KEY (node, task)
)
 WITHOUT ROWID

;
CREATE TABLE duly_revisions (
	task TEXT NOT NULL, 
	number INTEGER NOT NULL, 
	work TEXT NOT NULL, 
	params TEXT, 
	schedule TEXT, 
	saved_at BIGINT NOT NULL, 
	saved_by TEXT NOT NULL, 
	PRIMARY KEY (task, number)
)
 WITHOUT ROWID

;
INSERT INTO "duly_revisions" VALUES('atomic',1,'{"steps":[{"command":"true","undo":{"command":"echo undone"},"name":"a"},{"command":"true","undo":{"command":"echo undone"},"name":"b"}],"atomic":true,"folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('backfilled',1,'{"command":"true","window":{"start":"*-3h","max":"1h"},"folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('cancelled',1,'{"command":"true","folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('catching-up',1,'{"command":"true","window":{"start":"*-3h","max":"1h"},"folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('conditional',1,'{"command":"true","when":[{"file_exists":"/no/such/file","wait":"15m","poll":"8m"}],"folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('drafted',1,'{"command":"echo deployed","folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('drafted',2,'{"command":"echo draft","folder":"/","timezone":"UTC"}',NULL,NULL,1799057160000000,'tester');
INSERT INTO "duly_revisions" VALUES('entry',1,'{"command":"true","locks":[{"name":"gate"}],"folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('fatal',1,'{"steps":[{"command":"true","undo":{"command":"echo undone"},"name":"a"},{"command":"true","undo":{"command":"echo undone"},"name":"b"}],"atomic":true,"folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('flaky',1,'{"command":"echo \"try $DULY_ATTEMPT\"; test $DULY_ATTEMPT = 3","retries":{"count":2,"delay":"4m"},"folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('follower',1,'{"command":"true","project":"books","locks":[{"name":"gate"}],"folder":"/","timezone":"UTC"}',NULL,'{"event":{"type":"succeeded","tasks":["upstream"]}}',1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('forced',1,'{"command":"true","project":"books","locks":[{"name":"gate"}],"folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('holder',1,'{"command":"true","project":"books","locks":[{"name":"db"}],"folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('hurried',1,'{"command":"true","when":[{"file_exists":"/no/such/file"}],"folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('member',1,'{"command":"echo pinned","folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('member',2,'{"command":"echo changed","folder":"/","timezone":"UTC"}',NULL,NULL,1799057160000000,'tester');
INSERT INTO "duly_revisions" VALUES('overlapping',1,'{"command":"true","folder":"/","timezone":"UTC"}',NULL,'{"every":"1m","end":"2027-01-04T10:07:00Z","overlap":"skip"}',1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('package',1,'{"steps":[{"name":"member","task":"member"}],"folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('purged',1,'{"command":"echo gone","folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('retried',1,'{"command":"true","locks":[{"name":"gate"}],"expect":{"finish_by":{"limit":"10:03"}},"folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('stale',1,'{"command":"true","expect":{"success_every":{"limit":"2m"}},"folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('stale-ops',1,'{"command":"true","expect":{"success_every":{"limit":"20m"}},"notify":{"to":["ops"]},"folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('stale-quiet',1,'{"command":"true","expect":{"success_every":{"limit":"20m"}},"notify":{"to":[]},"folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('upstream',1,'{"command":"true","folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('verbatim',1,'{"command":"echo \"$DULY_PARAM_TEXT\"","folder":"/","timezone":"UTC"}','{"text":"plain"}',NULL,1799056800000000,'tester');
INSERT INTO "duly_revisions" VALUES('waiter',1,'{"command":"true","locks":[{"name":"db"}],"folder":"/","timezone":"UTC"}',NULL,NULL,1799056800000000,'tester');
CREATE TABLE duly_runs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	task TEXT NOT NULL, 
	revision INTEGER NOT NULL, 
	project TEXT NOT NULL, 
	category TEXT NOT NULL, 
	host TEXT, 
	priority INTEGER NOT NULL, 
	registered BOOLEAN NOT NULL, 
	in_line BOOLEAN NOT NULL, 
	needs TEXT, 
	pausable BOOLEAN NOT NULL, 
	origin TEXT NOT NULL, 
	source TEXT, 
	occurrence BIGINT NOT NULL, 
	due_at BIGINT NOT NULL, 
	nominal_at BIGINT NOT NULL, 
	not_before BIGINT, 
	params TEXT, 
	extras TEXT, 
	state TEXT NOT NULL, 
	reason TEXT, 
	message TEXT, 
	count BIGINT DEFAULT 1 NOT NULL, 
	last_due_at BIGINT, 
	attempt BIGINT DEFAULT 0 NOT NULL, 
	failures BIGINT DEFAULT 0 NOT NULL, 
	claims BIGINT DEFAULT 0 NOT NULL, 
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
);
INSERT INTO "duly_runs" VALUES(1,'overlapping',1,'default','default',NULL,0,0,1,NULL,1,'schedule','s6643b8d7ea800',1799056800000000,1799056800000000,1799056800000000,NULL,NULL,NULL,'running',NULL,NULL,1,NULL,1,0,1,'old-1',NULL,1799056800000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(2,'holder',1,'books','default',NULL,0,0,1,'[["db","shared","wait"]]',0,'hand',NULL,1799056800000000,1799056800000000,1799056800000000,NULL,NULL,'{"by":"tester"}','running',NULL,NULL,1,NULL,1,0,1,'old-1',NULL,1799056800000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(3,'waiter',1,'default','default',NULL,0,0,1,'[["db","shared","wait"]]',0,'hand',NULL,1799056800000000,1799056800000000,1799056800000000,NULL,NULL,'{"by":"tester"}','queued',NULL,NULL,1,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(4,'retried',1,'default','default',NULL,0,0,1,'[["gate","shared","wait"]]',0,'hand',NULL,1799056800000000,1799056800000000,1799056800000000,NULL,NULL,'{"by":"tester","retried_at":1799057160000000}','queued','exit_code','It exited with 1.',1,NULL,1,0,1,NULL,NULL,NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(5,'flaky',1,'default','default',NULL,0,0,1,NULL,0,'hand',NULL,1799056800000000,1799056800000000,1799056800000000,1799057640000000,NULL,'{"by":"tester"}','queued','exit_code','exit code 1',1,NULL,2,2,2,NULL,NULL,NULL,NULL,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(6,'conditional',1,'default','default',NULL,0,0,1,NULL,0,'hand',NULL,1799056800000000,1799056800000000,1799056800000000,1799057280000000,NULL,'{"by":"tester","waiting_since":1799056800000000,"waiting_until":1799057700000000}','queued','condition','Waiting, since no file matches /no/such/file.',1,NULL,0,0,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(7,'catching-up',1,'default','default',NULL,0,0,1,NULL,0,'hand',NULL,1799056800000000,1799056800000000,1799056800000000,NULL,NULL,'{"by":"tester","window":{"watermark":1799046000000000,"moves":0,"from":1799046000000000,"goal":1799056800000000}}','succeeded',NULL,NULL,1,NULL,1,0,1,'old-1',NULL,1799056800000000,1799056800000000,NULL,1799046000000000,1799049600000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(8,'catching-up',1,'default','default',NULL,0,0,1,NULL,0,'catch_up',NULL,1799056800000000,1799056800000000,1799056800000000,NULL,NULL,'{"window":{"watermark":1799046000000000,"moves":0,"from":1799046000000000,"goal":1799056800000000},"by":"tester","follows":7}','queued',NULL,NULL,1,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(9,'backfilled',1,'default','default',NULL,0,0,1,NULL,0,'backfill',NULL,1799056800000000,1799056800000000,1799056800000000,NULL,NULL,'{"backfill":1,"by":"tester","window":{"watermark":1799024400000000,"moves":0,"from":1799024400000000,"goal":1799035200000000}}','succeeded',NULL,NULL,1,NULL,1,0,1,'old-1',NULL,1799056800000000,1799056800000000,NULL,1799024400000000,1799028000000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(10,'backfilled',1,'default','default',NULL,0,0,1,NULL,0,'backfill',NULL,1799056800000000,1799056800000000,1799056800000000,NULL,NULL,'{"window":{"watermark":1799024400000000,"moves":0,"from":1799024400000000,"goal":1799035200000000},"backfill":1,"by":"tester","follows":9}','queued',NULL,NULL,1,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(11,'upstream',1,'default','default',NULL,0,0,1,NULL,0,'hand',NULL,1799056800000000,1799056800000000,1799056800000000,NULL,NULL,'{"by":"tester"}','succeeded',NULL,NULL,1,NULL,1,0,1,'old-1',NULL,1799056800000000,1799056800000000,NULL,NULL,NULL,'{"force":true,"draft":true,"expect":1}',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(12,'atomic',1,'default','default',NULL,0,0,1,NULL,0,'hand',NULL,1799056800000000,1799056800000000,1799056800000000,NULL,NULL,'{"by":"tester","undo_only":true,"recoveries":1}','queued','worker_lost','The worker old-2 stopped answering. How far the job came is not known.',1,NULL,1,1,1,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(13,'follower',1,'books','default',NULL,0,0,1,'[["gate","shared","wait"]]',1,'event','e1',1799056800000000,1799056800000000,1799056800000000,NULL,NULL,'{"cause":{"type":"succeeded","task":"upstream","run_id":11,"result":{"force":true,"draft":true,"expect":1},"runs":{"upstream":11},"results":{"upstream":{"force":true,"draft":true,"expect":1}}}}','queued',NULL,NULL,1,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(14,'fatal',1,'default','default',NULL,0,0,1,NULL,0,'hand',NULL,1799056800000000,1799056800000000,1799056800000000,NULL,NULL,'{"by":"tester","undo_only":true,"recoveries":5}','running',NULL,NULL,1,NULL,6,1,6,'old-1',NULL,1799056800000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(15,'overlapping',1,'default','default',NULL,0,0,1,NULL,1,'schedule','s6643b8d7ea800',1799056860000000,1799056860000000,1799056860000000,NULL,NULL,NULL,'skipped','overlap','An earlier run had started and not ended.',6,1799057160000000,0,0,0,NULL,NULL,NULL,1799057160000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(16,'entry',1,'default','default',NULL,0,0,1,'[["gate","shared","wait"]]',1,'timetable','t0/night/entry',1799057100000000,1799057100000000,1799057100000000,NULL,NULL,'{"timetable":{"name":"night","entry":"entry","period":1},"expect":{"finish_by":{"limit":"11:09"}}}','queued',NULL,NULL,1,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(17,'cancelled',1,'default','default',NULL,0,0,1,NULL,0,'hand',NULL,1799057160000000,1799057160000000,1799057160000000,NULL,NULL,'{"by":"tester"}','running',NULL,NULL,1,NULL,1,0,1,'old-1','{"state":"cancelled","reason":"cancelled","message":"Cancelled by tester: not today"}',1799057160000000,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(18,'forced',1,'books','default',NULL,0,0,0,NULL,0,'hand',NULL,1799057160000000,1799057160000000,1799057160000000,NULL,NULL,'{"by":"tester","force":true}','queued',NULL,NULL,1,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(19,'verbatim',1,'default','default',NULL,0,0,1,NULL,0,'hand',NULL,1799057160000000,1799057160000000,1799057160000000,NULL,'{"text":"${env:PATH}"}','{"by":"tester","verbatim":true}','queued',NULL,NULL,1,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(20,'package',1,'default','default',NULL,0,0,1,'[["task:member","shared","wait"]]',0,'hand',NULL,1799057160000000,1799057160000000,1799057160000000,NULL,NULL,'{"by":"tester","pins":{"member":1}}','queued',NULL,NULL,1,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(21,'drafted',2,'default','default',NULL,0,0,1,NULL,0,'hand',NULL,1799057160000000,1799057160000000,1799057160000000,NULL,NULL,'{"by":"tester","draft":true}','queued',NULL,NULL,1,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_runs" VALUES(22,'hurried',1,'default','default',NULL,0,0,1,NULL,0,'timetable',NULL,1799057160000000,1799057160000000,1799096400000000,NULL,NULL,'{"timetable":{"name":"night","entry":"hurried","period":1,"despite":null},"by":"tester","unconditional":true}','queued',NULL,NULL,1,NULL,0,0,0,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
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
INSERT INTO "duly_samples" VALUES(1,'retried',1799056800000000,0,1,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_samples" VALUES(2,'flaky',1799056800000000,0,1,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_samples" VALUES(3,'catching-up',1799056800000000,0,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_samples" VALUES(4,'backfilled',1799056800000000,0,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_samples" VALUES(5,'upstream',1799056800000000,0,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_samples" VALUES(6,'atomic',1799056800000000,0,1,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_samples" VALUES(7,'fatal',1799056800000000,0,1,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_samples" VALUES(8,'fatal',1799056800000000,0,1,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_samples" VALUES(9,'fatal',1799056800000000,0,1,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_samples" VALUES(10,'fatal',1799056800000000,0,1,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_samples" VALUES(11,'fatal',1799056800000000,0,1,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_samples" VALUES(12,'flaky',1799057160000000,0,1,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_samples" VALUES(13,'purged',1799057160000000,0,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_samples" VALUES(14,'purged',1799057160000000,0,0,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_samples" VALUES(15,'purged',1799057160000000,0,0,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE duly_sessions (
	digest TEXT NOT NULL, 
	owner TEXT NOT NULL, 
	expires_at BIGINT NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE duly_setup_codes (
	digest TEXT NOT NULL, 
	expires_at BIGINT NOT NULL, 
	PRIMARY KEY (digest)
);
CREATE TABLE duly_standings (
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
INSERT INTO "duly_standings" VALUES('atomic',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_standings" VALUES('backfilled',NULL,NULL,NULL,NULL,NULL,0,1799046000000000,0);
INSERT INTO "duly_standings" VALUES('cancelled',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_standings" VALUES('catching-up',7,'succeeded',1799056800000000,1799056800000000,NULL,0,1799049600000000,0);
INSERT INTO "duly_standings" VALUES('conditional',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_standings" VALUES('drafted',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_standings" VALUES('entry',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_standings" VALUES('fatal',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_standings" VALUES('flaky',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_standings" VALUES('follower',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_standings" VALUES('forced',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_standings" VALUES('holder',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_standings" VALUES('hurried',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_standings" VALUES('member',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_standings" VALUES('overlapping',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_standings" VALUES('package',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_standings" VALUES('retried',4,'failed',1799056800000000,NULL,NULL,1,NULL,0);
INSERT INTO "duly_standings" VALUES('stale',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_standings" VALUES('stale-ops',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_standings" VALUES('stale-quiet',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_standings" VALUES('upstream',11,'succeeded',1799056800000000,1799056800000000,'{"force":true,"draft":true,"expect":1}',0,NULL,0);
INSERT INTO "duly_standings" VALUES('verbatim',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
INSERT INTO "duly_standings" VALUES('waiter',NULL,NULL,NULL,NULL,NULL,0,NULL,0);
CREATE TABLE duly_tallies (
	task TEXT NOT NULL, 
	held BIGINT DEFAULT 0 NOT NULL, 
	PRIMARY KEY (task)
)
 WITHOUT ROWID

;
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
	in_line BOOLEAN NOT NULL, 
	needs TEXT, 
	windowed BOOLEAN NOT NULL, 
	watched BOOLEAN NOT NULL, 
	pipeline TEXT NOT NULL, 
	timezone TEXT NOT NULL, 
	kind TEXT, 
	rule TEXT, 
	sentence TEXT, 
	anchor BIGINT, 
	epoch BIGINT, 
	cursor BIGINT, 
	next_due BIGINT, 
	next_run BIGINT, 
	ends_at BIGINT, 
	paused_at BIGINT, 
	paused_by TEXT, 
	pause_reason TEXT, 
	resumed_at BIGINT, 
	PRIMARY KEY (name)
);
INSERT INTO "duly_tasks" VALUES('overlapping',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,0,0,'true','UTC','every','{"timezone":"UTC","every":"1m","end":"2027-01-04T10:07:00Z","overlap":"skip"}','Every 1m, until 2027-01-04T10:07:00Z',1799056800000000,1799056800000000,1799057160000000,1799057220000000,1799057220000000,1799057220000000,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('holder',1,NULL,'program',0,1799056800000000,1799056800000000,'books','default',NULL,0,0,1,'[["db","shared","wait"]]',0,0,'true','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('waiter',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,'[["db","shared","wait"]]',0,0,'true','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('forced',1,NULL,'program',0,1799056800000000,1799056800000000,'books','default',NULL,0,0,1,'[["gate","shared","wait"]]',0,0,'true','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('upstream',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,0,0,'true','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('follower',1,NULL,'program',0,1799056800000000,1799056800000000,'books','default',NULL,0,0,1,'[["gate","shared","wait"]]',0,0,'true','UTC','event','{"timezone":"UTC","event":{"type":"succeeded","tasks":["upstream"]}}','When upstream has succeeded',1799056800000000,1799056800000000,1799056799999999,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('drafted',1,2,'program',0,1799056800000000,1799057160000000,'default','default',NULL,0,0,1,NULL,0,0,'echo deployed','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('verbatim',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,0,0,'echo "$DULY_PARAM_TEXT"','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('member',2,NULL,'program',0,1799056800000000,1799057160000000,'default','default',NULL,0,0,1,NULL,0,0,'echo changed','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('package',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,0,0,'member','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('catching-up',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,1,0,'true','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('backfilled',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,1,0,'true','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('flaky',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,0,0,'echo "try $DULY_ATTEMPT"; test $DULY_ATTEMPT = 3','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('retried',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,'[["gate","shared","wait"]]',0,1,'true','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('conditional',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,0,0,'true','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('cancelled',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,0,0,'true','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('atomic',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,0,0,'a → b','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('fatal',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,0,0,'a → b','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('entry',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,'[["gate","shared","wait"]]',0,0,'true','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('hurried',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,0,0,'true','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('stale',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,0,1,'true','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('stale-ops',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,0,1,'true','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
INSERT INTO "duly_tasks" VALUES('stale-quiet',1,NULL,'program',0,1799056800000000,1799056800000000,'default','default',NULL,0,0,1,NULL,0,1,'true','UTC',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL);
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
	fault TEXT, 
	PRIMARY KEY (name)
);
INSERT INTO "duly_timetables" VALUES('night',1,1,1799096400000000,1799057160000000,0,NULL,NULL,NULL,NULL,NULL,NULL);
CREATE TABLE duly_tokens (
	name TEXT NOT NULL, 
	digest TEXT NOT NULL, 
	role TEXT NOT NULL, 
	projects TEXT, 
	created_by TEXT NOT NULL, 
	created_at BIGINT NOT NULL, 
	expires_at BIGINT, 
	PRIMARY KEY (name)
);
CREATE TABLE duly_troubles (
	kind TEXT NOT NULL, 
	subject TEXT NOT NULL, 
	since BIGINT NOT NULL, 
	quiet_until BIGINT NOT NULL, 
	run_id BIGINT, 
	PRIMARY KEY (kind, subject)
)
 WITHOUT ROWID

;
INSERT INTO "duly_troubles" VALUES('failing','retried',1799056800000000,1799143200000000,4);
CREATE TABLE duly_users (
	folded TEXT NOT NULL, 
	name TEXT NOT NULL, 
	password_hash TEXT NOT NULL, 
	role TEXT NOT NULL, 
	projects TEXT, 
	created_at BIGINT NOT NULL, 
	last_login_at BIGINT, 
	PRIMARY KEY (folded)
);
CREATE TABLE duly_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT duly_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "duly_version" VALUES('0001');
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
CREATE INDEX duly_events_fresh ON duly_events (id) WHERE NOT parked;
CREATE INDEX duly_events_subscriber ON duly_events (subscriber);
CREATE INDEX duly_holds_run ON duly_holds (run_id);
CREATE INDEX duly_idempotency_keys_expiry ON duly_idempotency_keys (expires_at);
CREATE INDEX duly_links_target ON duly_links (target_kind, target);
CREATE INDEX duly_login_tries_expiry ON duly_login_tries (expires_at);
CREATE INDEX duly_logs_alarming ON duly_logs (at) WHERE level IN ('error', 'warning');
CREATE UNIQUE INDEX duly_logs_run ON duly_logs (run_id, claim, line);
CREATE INDEX duly_logs_task ON duly_logs (task, at);
CREATE INDEX duly_logs_time ON duly_logs (at);
CREATE INDEX duly_periods_timetable ON duly_periods (timetable, id);
CREATE INDEX duly_runs_alarming ON duly_runs (ended_at) WHERE (state IN ('failed', 'missed') OR errors > 0);
CREATE INDEX duly_runs_contended ON duly_runs (id) WHERE state = 'queued' AND needs IS NOT NULL;
CREATE INDEX duly_runs_delayed ON duly_runs (not_before) WHERE state = 'queued' AND not_before IS NOT NULL;
CREATE INDEX duly_runs_ended ON duly_runs (ended_at) WHERE ended_at IS NOT NULL;
CREATE INDEX duly_runs_long ON duly_runs (started_at) WHERE ended_at - started_at > 1000000;
CREATE UNIQUE INDEX duly_runs_occurrence ON duly_runs (task, occurrence, source);
CREATE UNIQUE INDEX duly_runs_one_at_a_time ON duly_runs (task) WHERE state = 'running' AND in_line;
CREATE INDEX duly_runs_pending ON duly_runs (task, id) WHERE ended_at IS NULL;
CREATE INDEX duly_runs_queue ON duly_runs (priority DESC, due_at, task, id) WHERE state = 'queued';
CREATE INDEX duly_runs_running ON duly_runs (worker) WHERE state = 'running';
CREATE INDEX duly_runs_troubled ON duly_runs (state, id) WHERE state IN ('failed', 'cancelled', 'skipped', 'missed');
CREATE INDEX duly_sessions_expiry ON duly_sessions (expires_at);
CREATE INDEX duly_sessions_owner ON duly_sessions (owner);
CREATE INDEX duly_tallies_held ON duly_tallies (held);
CREATE INDEX duly_tasks_due ON duly_tasks (next_due, priority DESC, name) WHERE next_due IS NOT NULL;
CREATE INDEX duly_tasks_paused ON duly_tasks (name) WHERE paused_at IS NOT NULL;
CREATE INDEX duly_tasks_untimed ON duly_tasks (kind) WHERE kind IN ('event', 'at_startup');
CREATE INDEX duly_tasks_watched ON duly_tasks (name) WHERE watched;
CREATE UNIQUE INDEX duly_tokens_digest ON duly_tokens (digest);
CREATE INDEX duly_troubles_due ON duly_troubles (kind, quiet_until);
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('duly_periods',1);
INSERT INTO "sqlite_sequence" VALUES('duly_entries',2);
INSERT INTO "sqlite_sequence" VALUES('duly_runs',25);
INSERT INTO "sqlite_sequence" VALUES('duly_alerts',2);
INSERT INTO "sqlite_sequence" VALUES('duly_logs',23);
INSERT INTO "sqlite_sequence" VALUES('duly_backfills',1);
INSERT INTO "sqlite_sequence" VALUES('duly_events',1);
COMMIT;
