PRAGMA foreign_keys = OFF;
CREATE TABLE "__drizzle_migrations" (
				id SERIAL PRIMARY KEY,
				hash text NOT NULL,
				created_at numeric
			);
CREATE TABLE `access_key` (
	`id` text PRIMARY KEY NOT NULL,
	`name` text NOT NULL,
	`role` text NOT NULL,
	`hash` text NOT NULL,
	`prefix` text NOT NULL,
	`created_at` integer NOT NULL,
	`revoked_at` integer
);
CREATE UNIQUE INDEX `access_key_hash_unique` ON `access_key` (`hash`);
CREATE TABLE `installation` (
	`id` integer PRIMARY KEY NOT NULL,
	`key_check` text NOT NULL,
	`write_probes` integer DEFAULT 0 NOT NULL
);
CREATE TABLE `session` (
	`hash` text PRIMARY KEY NOT NULL,
	`expires_at` integer NOT NULL
);
CREATE TABLE `activity` (
	`sequence` integer PRIMARY KEY NOT NULL,
	`id` text NOT NULL,
	`origin` text NOT NULL,
	`key_id` text NOT NULL,
	`import_id` text,
	`status` text NOT NULL,
	`reason` text,
	`error` text,
	`waste_cause` text,
	`project` text,
	`agent_type` text,
	`subject` text,
	`category` text,
	`model` text,
	`provider_id` text,
	`model_name` text,
	`parent_id` text,
	`priority` text DEFAULT 'normal' NOT NULL,
	`dedup_key` text,
	`max_tokens` integer,
	`if_busy` text,
	`wait_ms` integer,
	`initial_wait_ms` integer,
	`poll_interval_ms` integer,
	`timeout_ms` integer,
	`created_at` integer NOT NULL,
	`started_at` integer,
	`ended_at` integer,
	`calls` integer DEFAULT 0 NOT NULL,
	`last_call_outcome` text,
	`met_rate_limit` integer DEFAULT false NOT NULL,
	`input_tokens` integer,
	`cached_input_tokens` integer,
	`output_tokens` integer,
	`spent_tokens` integer DEFAULT 0 NOT NULL,
	`revision` integer DEFAULT 0 NOT NULL,
	`is_spreading` integer DEFAULT false NOT NULL
);
CREATE UNIQUE INDEX `activity_id_unique` ON `activity` (`id`);
CREATE INDEX `activity_spreading` ON `activity` (`id`) WHERE is_spreading = 1;
CREATE INDEX `activity_by_kind` ON `activity` (quote(status) || quote(reason) || quote(project) || quote(agent_type) || quote(provider_id) || quote(model_name),`created_at`);
CREATE INDEX `activity_by_created_at` ON `activity` (`created_at`);
CREATE INDEX `activity_by_ended_at` ON `activity` (`ended_at`) WHERE ended_at is not null;
CREATE INDEX `activity_prunable` ON `activity` (`ended_at`) WHERE ended_at is not null and import_id is null;
CREATE INDEX `activity_by_status` ON `activity` (`status`,`created_at`) WHERE status is not null;
CREATE INDEX `activity_by_reason` ON `activity` (`reason`,`created_at`) WHERE reason is not null;
CREATE INDEX `activity_by_project` ON `activity` (`project`,`created_at`) WHERE project is not null;
CREATE INDEX `activity_by_agent_type` ON `activity` (`agent_type`,`created_at`) WHERE agent_type is not null;
CREATE INDEX `activity_by_subject` ON `activity` (`subject`,`created_at`) WHERE subject is not null;
CREATE INDEX `activity_by_provider_id` ON `activity` (`provider_id`,`created_at`) WHERE provider_id is not null;
CREATE INDEX `activity_by_model_name` ON `activity` (`model_name`,`created_at`) WHERE model_name is not null;
CREATE INDEX `activity_by_parent_id` ON `activity` (`parent_id`,`created_at`) WHERE parent_id is not null;
CREATE INDEX `activity_by_dedup_key` ON `activity` (`dedup_key`,`created_at`) WHERE dedup_key is not null;
CREATE INDEX `activity_by_import_id` ON `activity` (`import_id`,`created_at`) WHERE import_id is not null;
CREATE TABLE `subject` (
	`sequence` integer PRIMARY KEY NOT NULL,
	`project` text NOT NULL,
	`agent_type` text NOT NULL,
	`subject` text NOT NULL,
	`failures` integer NOT NULL,
	`times_blocked` integer NOT NULL,
	`blocked_until` integer,
	`spent_tokens` integer NOT NULL,
	`last_failed_at` integer,
	`last_error` text,
	`used_at` integer NOT NULL
);
CREATE UNIQUE INDEX `subject_by_name` ON `subject` (`project`,`agent_type`,`subject`);
CREATE INDEX `subject_by_failures` ON `subject` (`failures`);
CREATE INDEX `subject_by_block` ON `subject` (`blocked_until`);
CREATE INDEX `subject_by_tokens` ON `subject` (`spent_tokens`);
CREATE INDEX `subject_by_use` ON `subject` (`used_at`);
CREATE TABLE `alert` (
	`id` text PRIMARY KEY NOT NULL,
	`name` text NOT NULL,
	`encrypted_url` text NOT NULL,
	`encrypted_secret` text NOT NULL,
	`events` text NOT NULL,
	`call_wait_ms` integer NOT NULL,
	`activity_wait_ms` integer NOT NULL,
	`created_at` integer NOT NULL,
	`progress` text NOT NULL
);
CREATE TABLE `call` (
	`id` integer PRIMARY KEY NOT NULL,
	`group_id` integer NOT NULL,
	`activity_id` text,
	`subject` text,
	`overflowed_from` text,
	`method` text NOT NULL,
	`path` text NOT NULL,
	`streamed` integer NOT NULL,
	`status` integer NOT NULL,
	`error_code` text,
	`waited_ms` integer NOT NULL,
	`duration_ms` integer NOT NULL,
	`input_tokens` integer NOT NULL,
	`cached_input_tokens` integer NOT NULL,
	`cache_write_tokens` integer NOT NULL,
	`output_tokens` integer NOT NULL,
	`usage_estimated` integer NOT NULL,
	`attempts` integer NOT NULL,
	`provider_rate_limits` integer NOT NULL,
	`attempt_log` text,
	`waste_cause` text
);
CREATE INDEX `call_by_group` ON `call` (`group_id`);
CREATE INDEX `call_with_trouble` ON `call` (`id`) WHERE attempt_log is not null;
CREATE INDEX `call_by_activity` ON `call` (`activity_id`) WHERE activity_id is not null;
CREATE INDEX `call_by_subject` ON `call` (`subject`,`group_id`) WHERE subject is not null;
CREATE TABLE `call_group` (
	`id` integer PRIMARY KEY NOT NULL,
	`provider_id` text NOT NULL,
	`model` text NOT NULL,
	`project` text NOT NULL,
	`agent_type` text NOT NULL,
	`key_id` text NOT NULL,
	`outcome` text NOT NULL,
	`provider_rate_limited` integer NOT NULL
);
CREATE UNIQUE INDEX `call_group_by_labels` ON `call_group` (`project`,`provider_id`,`model`,`agent_type`,`key_id`,`outcome`,`provider_rate_limited`);
CREATE TABLE `call_journal` (
	`id` integer PRIMARY KEY NOT NULL,
	`records` text NOT NULL
);
CREATE TABLE `agent_type` (
	`project` text NOT NULL,
	`name` text NOT NULL,
	`concurrency` integer,
	PRIMARY KEY(`project`, `name`),
	FOREIGN KEY (`project`) REFERENCES `project`(`name`) ON UPDATE no action ON DELETE cascade,
	CONSTRAINT "concurrency_is_limit" CHECK("agent_type"."concurrency" is null or (typeof("agent_type"."concurrency") = 'integer' and "agent_type"."concurrency" >= 1))
);
CREATE TABLE `category` (
	`name` text PRIMARY KEY NOT NULL,
	`model` text,
	`initial_wait_ms` integer,
	`poll_interval_ms` integer,
	`timeout_ms` integer
);
CREATE TABLE `limit_change` (
	`id` integer PRIMARY KEY NOT NULL,
	`changed_at` integer NOT NULL,
	`scope` text NOT NULL,
	`provider_id` text,
	`model` text,
	`project` text,
	`agent_type` text,
	`field` text NOT NULL,
	`from_value` text,
	`to_value` text
);
CREATE INDEX `limit_change_changed_at` ON `limit_change` (`changed_at`);
CREATE TABLE `project` (
	`name` text PRIMARY KEY NOT NULL,
	`concurrency` integer,
	CONSTRAINT "concurrency_is_limit" CHECK("project"."concurrency" is null or (typeof("project"."concurrency") = 'integer' and "project"."concurrency" >= 1))
);
CREATE TABLE `setting` (
	`name` text PRIMARY KEY NOT NULL,
	`value` integer
);
CREATE TABLE `history_import` (
	`id` text PRIMARY KEY NOT NULL,
	`name` text,
	`created_at` integer NOT NULL,
	`is_kept` integer DEFAULT false NOT NULL,
	`imported` integer DEFAULT 0 NOT NULL,
	`skipped` integer DEFAULT 0 NOT NULL,
	`first_started_at` integer,
	`last_ended_at` integer,
	`notes` text DEFAULT '[]' NOT NULL
);
CREATE TABLE `activity_waste` (
	`activity_id` text PRIMARY KEY NOT NULL,
	`cause` text,
	`repost_after` integer,
	`changed_at` integer NOT NULL
);
CREATE INDEX `activity_waste_to_repost` ON `activity_waste` (`repost_after`) WHERE repost_after is not null;
CREATE INDEX `activity_waste_by_time` ON `activity_waste` (`changed_at`);
CREATE TABLE `ending` (
	`id` integer PRIMARY KEY NOT NULL,
	`activity_id` text NOT NULL,
	`import_id` text NOT NULL,
	`state` text NOT NULL,
	`ended_at` integer NOT NULL,
	`status` text NOT NULL,
	`waste_cause` text,
	`provider_id` text,
	`model` text,
	`project` text,
	`agent_type` text,
	`subject` text,
	`input_tokens` integer NOT NULL,
	`cached_input_tokens` integer NOT NULL,
	`output_tokens` integer NOT NULL
);
CREATE INDEX `ending_by_activity` ON `ending` (`activity_id`);
CREATE INDEX `ending_by_state` ON `ending` (`import_id`,`state`,`ended_at`);
CREATE INDEX `ending_by_time` ON `ending` (`ended_at`);
CREATE TABLE `ending_import` (
	`id` text PRIMARY KEY NOT NULL,
	`state` text NOT NULL
);
CREATE TABLE `priced_model` (
	`id` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL
);
CREATE UNIQUE INDEX `priced_model_key_unique` ON `priced_model` (`key`);
CREATE TABLE `prune_mark` (
	`id` integer PRIMARY KEY NOT NULL,
	`pruned_through` integer NOT NULL
);
CREATE TABLE `rollup` (
	`id` integer PRIMARY KEY NOT NULL,
	`wasted_tokens` integer NOT NULL,
	`expires_at` integer,
	`tally` blob NOT NULL
);
CREATE INDEX `rollup_by_expiry` ON `rollup` (`expires_at`) WHERE expires_at is not null;
CREATE TABLE `rollup_scope` (
	`id` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL
);
CREATE UNIQUE INDEX `rollup_scope_key_unique` ON `rollup_scope` (`key`);
CREATE TABLE `waste_rank` (
	`id` integer PRIMARY KEY NOT NULL,
	`dimension` integer NOT NULL,
	`window_id` integer NOT NULL,
	`wasted_tokens` integer NOT NULL
);
CREATE INDEX `waste_rank_by_tokens` ON `waste_rank` (`dimension`,`window_id`,`wasted_tokens`);
CREATE TABLE `model_provider` (
	`id` text PRIMARY KEY NOT NULL,
	`label` text NOT NULL,
	`kind` text NOT NULL,
	`base_url` text NOT NULL,
	`encrypted_api_key` text,
	`encrypted_headers` text NOT NULL,
	`concurrency` integer,
	`rpm` integer,
	`tpm` integer,
	`activity_concurrency` integer,
	`max_wait_ms` integer NOT NULL,
	`max_queue` integer NOT NULL,
	`timeout_ms` integer NOT NULL,
	`max_attempts` integer,
	`adaptive` integer NOT NULL,
	`paused` integer NOT NULL,
	`allow_all_paths` integer NOT NULL,
	`overflow_to` text,
	`created_at` integer NOT NULL,
	CONSTRAINT "concurrency_is_limit" CHECK("model_provider"."concurrency" is null or (typeof("model_provider"."concurrency") = 'integer' and "model_provider"."concurrency" >= 1)),
	CONSTRAINT "rpm_is_limit" CHECK("model_provider"."rpm" is null or (typeof("model_provider"."rpm") = 'integer' and "model_provider"."rpm" >= 1)),
	CONSTRAINT "tpm_is_limit" CHECK("model_provider"."tpm" is null or (typeof("model_provider"."tpm") = 'integer' and "model_provider"."tpm" >= 1))
);
CREATE TABLE `provider_model` (
	`provider_id` text NOT NULL,
	`name` text NOT NULL,
	`concurrency` integer,
	`rpm` integer,
	`tpm` integer,
	`activity_concurrency` integer,
	`input_price` real,
	`cached_input_price` real,
	`output_price` real,
	PRIMARY KEY(`provider_id`, `name`),
	FOREIGN KEY (`provider_id`) REFERENCES `model_provider`(`id`) ON UPDATE no action ON DELETE cascade,
	CONSTRAINT "concurrency_is_limit" CHECK("provider_model"."concurrency" is null or (typeof("provider_model"."concurrency") = 'integer' and "provider_model"."concurrency" >= 1)),
	CONSTRAINT "rpm_is_limit" CHECK("provider_model"."rpm" is null or (typeof("provider_model"."rpm") = 'integer' and "provider_model"."rpm" >= 1)),
	CONSTRAINT "tpm_is_limit" CHECK("provider_model"."tpm" is null or (typeof("provider_model"."tpm") = 'integer' and "provider_model"."tpm" >= 1))
);
INSERT INTO "__drizzle_migrations" VALUES (NULL, '9f061f67e45684d585934cd5441a55e523ef7d99c2f815b7d31308786b5b6630', 1799104755273);
INSERT INTO "access_key" VALUES ('key_2a7c2bfe547c3976', 'agents', 'client', 'JoAqD2spjOGdndo8cfMaDrvQFfa2cE8J7CaTHLfwCv8', 'hg_38b1f51', 1767268800722, NULL);
INSERT INTO "installation" VALUES (1, 'wdKfB6cKTzBaP/uW6lIL7v0x19N/kGqh3nrw2SfvrS5jvplb', 0);
INSERT INTO "session" VALUES ('4j6tdNHciwWC9s6aQ_qmB18daoxUU0zo0VkXNGBbIyg', 1771070460964);
INSERT INTO "activity" VALUES (1, 'completed', 'managed', 'admin', NULL, 'completed', NULL, NULL, NULL, 'shop', 'review', 'Café !7', NULL, NULL, 'main', 'small', NULL, 'normal', NULL, NULL, 'queue', 0, 300000, 60000, NULL, 1768478460985, 1768478460985, 1768478461199, 1, 'ok', 0, 100, 20, 10, 110, 1, 0);
INSERT INTO "activity" VALUES (2, 'failed', 'managed', 'admin', NULL, 'failed', NULL, NULL, 'failed', 'shop', 'review', 'Café !7', NULL, NULL, 'main', 'small', NULL, 'normal', NULL, NULL, 'queue', 0, 300000, 60000, NULL, 1768478461213, 1768478461213, 1768478461388, 1, 'ok', 0, 100, 20, 10, 110, 1, 0);
INSERT INTO "activity" VALUES (3, 'running', 'managed', 'admin', NULL, 'running', NULL, NULL, NULL, 'shop', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'normal', NULL, NULL, 'queue', 0, 300000, 60000, NULL, 1768478461404, 1768478461404, NULL, 0, NULL, 0, 0, 0, 0, 0, 0, 0);
INSERT INTO "activity" VALUES (4, 'past', 'imported', 'admin', 'a8cde711-d21d-4ee3-a7a9-f49142458342', 'failed', NULL, NULL, 'failed', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'normal', NULL, NULL, NULL, NULL, NULL, NULL, NULL, 1768464000000, 1768464000000, 1768464000000, 0, NULL, 0, 5000, NULL, 50, 5050, 0, 0);
INSERT INTO "subject" VALUES (1, 'shop', 'review', 'Café !7', 1, 0, NULL, 220, 1768478461394, 'failed', 1768478461394);
INSERT INTO "alert" VALUES ('alert_d168d3011d168e6d', 'Quota', 'eXTxf5xwDv+9xLUFr20r8SnxQNxoCycrIpHyOpULqm8w0J0AuzqU3YJ+eJIm/s4Jo1Wj4dYqoA==', 'IGe14/uS8fyIbxoddM0m5U+P2V8kxoq6pMO050pwj4O1Po3L+tYa30cVCachMvSyukaic3jIuQB8FauwLL4i6luLmLpFNOTBKPsTsT8W', '["quota.exhausted"]', 60000, 1800000, 1767268800711, '{"causes":{},"pending":[],"lastDelivery":null}');
INSERT INTO "call" VALUES (1768478461050000, 2, 'completed', 'Café !7', NULL, 'POST', '/chat/completions', 0, 200, NULL, 49, 117, 100, 20, 0, 10, 0, 2, 1, '[{"providerId":"main","offsetMs":19,"durationMs":29,"status":429,"result":"rate_limit","errorCode":"rate_limit_exceeded","retryAfterMs":10},{"providerId":"main","offsetMs":112,"durationMs":5,"status":200,"result":"ok","errorCode":null,"retryAfterMs":null}]', NULL);
INSERT INTO "call" VALUES (1768478461228000, 2, 'failed', 'Café !7', NULL, 'POST', '/chat/completions', 0, 200, NULL, 150, 154, 100, 20, 0, 10, 0, 2, 1, '[{"providerId":"main","offsetMs":38,"durationMs":1,"status":429,"result":"rate_limit","errorCode":"rate_limit_exceeded","retryAfterMs":10},{"providerId":"main","offsetMs":152,"durationMs":2,"status":200,"result":"ok","errorCode":null,"retryAfterMs":null}]', 'failed');
INSERT INTO "call_group" VALUES (1, 'main', 'small', '', '', 'admin', 'ok', 0);
INSERT INTO "call_group" VALUES (2, 'main', 'small', 'shop', 'review', 'admin', 'ok', 1);
INSERT INTO "call_journal" VALUES (1, '[{"id":"1768478461632000","providerId":"main","overflowedFrom":null,"model":"small","keyId":"admin","activityId":null,"project":null,"agentType":null,"subject":null,"method":"POST","path":"/chat/completions","streamed":false,"startedAt":1768478461632,"status":200,"outcome":"ok","errorCode":null,"waitedMs":0,"durationMs":8,"inputTokens":100,"cachedInputTokens":20,"cacheWriteTokens":0,"outputTokens":10,"usageEstimated":false,"attempts":1,"providerRateLimits":0,"attemptLog":[{"providerId":"main","offsetMs":1,"durationMs":7,"status":200,"result":"ok","errorCode":null,"retryAfterMs":null}]}]');
INSERT INTO "agent_type" VALUES ('shop', 'review', 2);
INSERT INTO "category" VALUES ('quick', 'main/small', NULL, NULL, 90000);
INSERT INTO "limit_change" VALUES (1, 1767268800637, 'provider', 'main', NULL, NULL, NULL, 'concurrency', 'null', '3');
INSERT INTO "limit_change" VALUES (2, 1767268800665, 'model', 'main', 'small', NULL, NULL, 'rpm', 'null', '600');
INSERT INTO "limit_change" VALUES (3, 1767268800679, 'project', NULL, NULL, 'shop', NULL, 'concurrency', 'null', '4');
INSERT INTO "limit_change" VALUES (4, 1767268800690, 'agent_type', NULL, NULL, 'shop', 'review', 'concurrency', 'null', '2');
INSERT INTO "project" VALUES ('shop', 4);
INSERT INTO "setting" VALUES ('retentionDays', NULL);
INSERT INTO "history_import" VALUES ('a8cde711-d21d-4ee3-a7a9-f49142458342', NULL, 1768478461417, 1, 1, 0, 1768464000000, 1768464000000, '[]');
INSERT INTO "activity_waste" VALUES ('failed', 'failed', NULL, 1768478461394);
INSERT INTO "ending" VALUES (1, 'completed', '', 'posted', 1768478461199, 'completed', NULL, 'main', 'small', 'shop', 'review', 'Café !7', 0, 0, 0);
INSERT INTO "ending" VALUES (2, 'failed', '', 'posted', 1768478461388, 'failed', 'failed', 'main', 'small', 'shop', 'review', 'Café !7', 0, 0, 0);
INSERT INTO "ending" VALUES (3, 'past', 'a8cde711-d21d-4ee3-a7a9-f49142458342', 'posted', 1768464000000, 'failed', 'failed', NULL, NULL, NULL, NULL, NULL, 5000, 0, 50);
INSERT INTO "ending_import" VALUES ('a8cde711-d21d-4ee3-a7a9-f49142458342', 'posted');
INSERT INTO "priced_model" VALUES (1, '{"providerId":"main","model":"small"}');
INSERT INTO "priced_model" VALUES (2, '{"providerId":null,"model":null}');
INSERT INTO "prune_mark" VALUES (1, 1767268800731);
INSERT INTO "rollup" VALUES (4324441937, 110, 1768572060000, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (8619409233, 110, 1768572060000, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (12914376288, 5050, 1768557600000, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (17209343584, 5050, 1768557600000, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (21504310880, 5050, 1768557600000, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (25799278176, 5050, 1768557600000, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (25799278417, 110, 1768572060000, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (30094245713, 110, 1768572060000, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (34389213009, 110, 1768572060000, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (38684180305, 110, 1768572060000, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (42979147601, 110, 1768572060000, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (47274114656, 5050, 1768557600000, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (47274114897, 110, 1768572060000, X'00013E01020103010A640B140C0A0D640E0ACC0150CD0114CF010A100406010801');
INSERT INTO "rollup" VALUES (51569081952, 5050, 1768557600000, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (55864049248, 5050, 1768557600000, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (1152921508931268752, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (1152921508931288912, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (1152921513226236048, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (1152921513226256208, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (1152921517521203344, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (1152921517521223264, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (1152921521816170640, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (1152921521816190560, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (1152921526111137936, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (1152921526111157856, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (1152921530406105232, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (1152921530406125152, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (1152921530406125392, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (1152921534701092688, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (1152921538996059984, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (1152921543291027280, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (1152921547585994576, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (1152921551880961632, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (1152921551880961872, 110, NULL, X'00013E01020103010A640B140C0A0D640E0ACC0150CD0114CF010A100406010801');
INSERT INTO "rollup" VALUES (1152921556175928928, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (1152921560470896224, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (2305843013538115728, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (2305843013538135888, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (2305843017833083024, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (2305843017833103184, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (2305843022128050320, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (2305843022128070240, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (2305843026423017616, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (2305843026423037536, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (2305843035012952208, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (2305843035012972128, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (2305843035012972368, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (2305843039307939664, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (2305843043602906960, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (2305843052192841552, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (2305843056487808608, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (2305843056487808848, 110, NULL, X'00013E01020103010A640B140C0A0D640E0ACC0150CD0114CF010A100406010801');
INSERT INTO "rollup" VALUES (2305843060782775904, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (2305843065077743200, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (3458764518144961984, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (3458764518144982144, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (3458764522439929280, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (3458764522439949440, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (3458764526734896576, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (3458764526734916736, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (3458764531029863872, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (3458764531029884032, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (3458764535324831168, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (3458764535324851328, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (3458764539619798464, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (3458764539619818624, 5160, NULL, X'00023701020203020AD0280B280C46C80150C90114CB010A1048060307013E010DEC270E3CCC0150CD0114CF010A0802D4018827D70132');
INSERT INTO "rollup" VALUES (3458764543914785920, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (3458764548209753216, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (3458764552504720512, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (3458764556799687808, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (3458764561094655104, 5160, NULL, X'00013E01020103010AEC270B140C3C0DEC270E3CCC0150CD0114CF010A100406020802D4018827D70132');
INSERT INTO "rollup" VALUES (3458764565389622400, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (3458764569684589696, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (4611686022751800320, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (4611686022751823360, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (4611686027046767616, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (4611686027046790656, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (4611686031341734912, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (4611686031341757952, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (4611686035636702208, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (4611686035636725248, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (4611686044226636800, 0, NULL, X'000120010A640B140C0AC80150C90114CB010A1016');
INSERT INTO "rollup" VALUES (4611686044226659840, 5160, NULL, X'00023701020203020AD0280B280C46C80150C90114CB010A1048060307013E010DEC270E3CCC0150CD0114CF010A0802D4018827D70132');
INSERT INTO "rollup" VALUES (4611686048521627136, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (4611686052816594432, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (4611686061406529024, 110, NULL, X'00023701020203020AC8010B280C14C80150C90114CB010A1048060207013E010D640E0ACC0150CD0114CF010A0801');
INSERT INTO "rollup" VALUES (4611686065701496320, 5160, NULL, X'00013E01020103010AEC270B140C3C0DEC270E3CCC0150CD0114CF010A100406020802D4018827D70132');
INSERT INTO "rollup" VALUES (4611686069996463616, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup" VALUES (4611686074291430912, 5050, NULL, X'060108010A88270C320D88270E32D4018827D70132');
INSERT INTO "rollup_scope" VALUES (1, '["provider","main"]');
INSERT INTO "rollup_scope" VALUES (2, '["model","small","main"]');
INSERT INTO "rollup_scope" VALUES (3, '["project",null]');
INSERT INTO "rollup_scope" VALUES (4, '["agentType",null]');
INSERT INTO "rollup_scope" VALUES (5, '["subject",null]');
INSERT INTO "rollup_scope" VALUES (6, '["all"]');
INSERT INTO "rollup_scope" VALUES (7, '["project","shop"]');
INSERT INTO "rollup_scope" VALUES (8, '["agentType","review"]');
INSERT INTO "rollup_scope" VALUES (9, '["subject","Café !7","shop","review"]');
INSERT INTO "rollup_scope" VALUES (10, '["projectAtProvider","shop","main"]');
INSERT INTO "rollup_scope" VALUES (11, '["cause","failed"]');
INSERT INTO "rollup_scope" VALUES (12, '["provider",null]');
INSERT INTO "rollup_scope" VALUES (13, '["model",null,null]');
INSERT INTO "waste_rank" VALUES (1, 1, 0, 110);
INSERT INTO "waste_rank" VALUES (2, 2, 0, 110);
INSERT INTO "waste_rank" VALUES (3, 3, 0, 5050);
INSERT INTO "waste_rank" VALUES (4, 4, 0, 5050);
INSERT INTO "waste_rank" VALUES (5, 5, 0, 5050);
INSERT INTO "waste_rank" VALUES (7, 3, 0, 110);
INSERT INTO "waste_rank" VALUES (8, 4, 0, 110);
INSERT INTO "waste_rank" VALUES (9, 5, 0, 110);
INSERT INTO "waste_rank" VALUES (11, 0, 0, 5160);
INSERT INTO "waste_rank" VALUES (12, 1, 0, 5050);
INSERT INTO "waste_rank" VALUES (13, 2, 0, 5050);
INSERT INTO "waste_rank" VALUES (2061584302081, 1, 480, 110);
INSERT INTO "waste_rank" VALUES (2061584302082, 2, 480, 110);
INSERT INTO "waste_rank" VALUES (2061584302083, 3, 480, 5050);
INSERT INTO "waste_rank" VALUES (2061584302084, 4, 480, 5050);
INSERT INTO "waste_rank" VALUES (2061584302085, 5, 480, 5050);
INSERT INTO "waste_rank" VALUES (2061584302087, 3, 480, 110);
INSERT INTO "waste_rank" VALUES (2061584302088, 4, 480, 110);
INSERT INTO "waste_rank" VALUES (2061584302089, 5, 480, 110);
INSERT INTO "waste_rank" VALUES (2061584302091, 0, 480, 5160);
INSERT INTO "waste_rank" VALUES (2061584302092, 1, 480, 5050);
INSERT INTO "waste_rank" VALUES (2061584302093, 2, 480, 5050);
INSERT INTO "waste_rank" VALUES (2074469203969, 1, 483, 110);
INSERT INTO "waste_rank" VALUES (2074469203970, 2, 483, 110);
INSERT INTO "waste_rank" VALUES (2074469203971, 3, 483, 5050);
INSERT INTO "waste_rank" VALUES (2074469203972, 4, 483, 5050);
INSERT INTO "waste_rank" VALUES (2074469203973, 5, 483, 5050);
INSERT INTO "waste_rank" VALUES (2074469203975, 3, 483, 110);
INSERT INTO "waste_rank" VALUES (2074469203976, 4, 483, 110);
INSERT INTO "waste_rank" VALUES (2074469203977, 5, 483, 110);
INSERT INTO "waste_rank" VALUES (2074469203979, 0, 483, 5160);
INSERT INTO "waste_rank" VALUES (2074469203980, 1, 483, 5050);
INSERT INTO "waste_rank" VALUES (2074469203981, 2, 483, 5050);
INSERT INTO "waste_rank" VALUES (16488379449345, 1, 3839, 110);
INSERT INTO "waste_rank" VALUES (16488379449346, 2, 3839, 110);
INSERT INTO "waste_rank" VALUES (16488379449347, 3, 3839, 5050);
INSERT INTO "waste_rank" VALUES (16488379449348, 4, 3839, 5050);
INSERT INTO "waste_rank" VALUES (16488379449349, 5, 3839, 5050);
INSERT INTO "waste_rank" VALUES (16488379449351, 3, 3839, 110);
INSERT INTO "waste_rank" VALUES (16488379449352, 4, 3839, 110);
INSERT INTO "waste_rank" VALUES (16488379449353, 5, 3839, 110);
INSERT INTO "waste_rank" VALUES (16488379449355, 0, 3839, 5160);
INSERT INTO "waste_rank" VALUES (16488379449356, 1, 3839, 5050);
INSERT INTO "waste_rank" VALUES (16488379449357, 2, 3839, 5050);
INSERT INTO "waste_rank" VALUES (16501264351233, 1, 3842, 110);
INSERT INTO "waste_rank" VALUES (16501264351234, 2, 3842, 110);
INSERT INTO "waste_rank" VALUES (16501264351235, 3, 3842, 5050);
INSERT INTO "waste_rank" VALUES (16501264351236, 4, 3842, 5050);
INSERT INTO "waste_rank" VALUES (16501264351237, 5, 3842, 5050);
INSERT INTO "waste_rank" VALUES (16501264351239, 3, 3842, 110);
INSERT INTO "waste_rank" VALUES (16501264351240, 4, 3842, 110);
INSERT INTO "waste_rank" VALUES (16501264351241, 5, 3842, 110);
INSERT INTO "waste_rank" VALUES (16501264351243, 0, 3842, 5160);
INSERT INTO "waste_rank" VALUES (16501264351244, 1, 3842, 5050);
INSERT INTO "waste_rank" VALUES (16501264351245, 2, 3842, 5050);
INSERT INTO "waste_rank" VALUES (131868380889089, 1, 30703, 110);
INSERT INTO "waste_rank" VALUES (131868380889090, 2, 30703, 110);
INSERT INTO "waste_rank" VALUES (131868380889091, 3, 30703, 5050);
INSERT INTO "waste_rank" VALUES (131868380889092, 4, 30703, 5050);
INSERT INTO "waste_rank" VALUES (131868380889093, 5, 30703, 5050);
INSERT INTO "waste_rank" VALUES (131868380889095, 3, 30703, 110);
INSERT INTO "waste_rank" VALUES (131868380889096, 4, 30703, 110);
INSERT INTO "waste_rank" VALUES (131868380889097, 5, 30703, 110);
INSERT INTO "waste_rank" VALUES (131868380889099, 0, 30703, 5160);
INSERT INTO "waste_rank" VALUES (131868380889100, 1, 30703, 5050);
INSERT INTO "waste_rank" VALUES (131868380889101, 2, 30703, 5050);
INSERT INTO "waste_rank" VALUES (131881265790977, 1, 30706, 110);
INSERT INTO "waste_rank" VALUES (131881265790978, 2, 30706, 110);
INSERT INTO "waste_rank" VALUES (131881265790979, 3, 30706, 5050);
INSERT INTO "waste_rank" VALUES (131881265790980, 4, 30706, 5050);
INSERT INTO "waste_rank" VALUES (131881265790981, 5, 30706, 5050);
INSERT INTO "waste_rank" VALUES (131881265790983, 3, 30706, 110);
INSERT INTO "waste_rank" VALUES (131881265790984, 4, 30706, 110);
INSERT INTO "waste_rank" VALUES (131881265790985, 5, 30706, 110);
INSERT INTO "waste_rank" VALUES (131881265790987, 0, 30706, 5160);
INSERT INTO "waste_rank" VALUES (131881265790988, 1, 30706, 5050);
INSERT INTO "waste_rank" VALUES (131881265790989, 2, 30706, 5050);
INSERT INTO "model_provider" VALUES ('main', 'main', 'openai', 'http://provider.invalid/v1', 'afqQYtrySElahmOXridLUgvMI1f1FeUkfZmAVpZQtENYOLldU13hKHUq6n+d/xej68UzaA==', '{"x-team":"C+ysJEzgvEc5drqdK5WbOFtKftmwyC1ImHLPADIFegnHbOEh"}', 3, NULL, NULL, NULL, 240000, 10000, 600000, NULL, 1, 0, 0, NULL, 1767268800637);
INSERT INTO "provider_model" VALUES ('main', 'small', NULL, 600, NULL, NULL, 2.0, NULL, 8.0);
