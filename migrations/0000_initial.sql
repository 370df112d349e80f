CREATE TABLE `access_key` (
	`id` text PRIMARY KEY NOT NULL,
	`name` text NOT NULL,
	`role` text NOT NULL,
	`hash` text NOT NULL,
	`prefix` text NOT NULL,
	`created_at` integer NOT NULL,
	`revoked_at` integer
);
--> statement-breakpoint
CREATE UNIQUE INDEX `access_key_hash_unique` ON `access_key` (`hash`);--> statement-breakpoint
CREATE TABLE `installation` (
	`id` integer PRIMARY KEY NOT NULL,
	`key_check` text NOT NULL,
	`write_probes` integer DEFAULT 0 NOT NULL
);
--> statement-breakpoint
CREATE TABLE `session` (
	`hash` text PRIMARY KEY NOT NULL,
	`expires_at` integer NOT NULL
);
--> statement-breakpoint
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
--> statement-breakpoint
CREATE UNIQUE INDEX `activity_id_unique` ON `activity` (`id`);--> statement-breakpoint
CREATE INDEX `activity_spreading` ON `activity` (`id`) WHERE is_spreading = 1;--> statement-breakpoint
CREATE INDEX `activity_by_kind` ON `activity` (quote(status) || quote(reason) || quote(project) || quote(agent_type) || quote(provider_id) || quote(model_name),`created_at`);--> statement-breakpoint
CREATE INDEX `activity_by_created_at` ON `activity` (`created_at`);--> statement-breakpoint
CREATE INDEX `activity_by_ended_at` ON `activity` (`ended_at`) WHERE ended_at is not null;--> statement-breakpoint
CREATE INDEX `activity_prunable` ON `activity` (`ended_at`) WHERE ended_at is not null and import_id is null;--> statement-breakpoint
CREATE INDEX `activity_by_status` ON `activity` (`status`,`created_at`) WHERE status is not null;--> statement-breakpoint
CREATE INDEX `activity_by_reason` ON `activity` (`reason`,`created_at`) WHERE reason is not null;--> statement-breakpoint
CREATE INDEX `activity_by_project` ON `activity` (`project`,`created_at`) WHERE project is not null;--> statement-breakpoint
CREATE INDEX `activity_by_agent_type` ON `activity` (`agent_type`,`created_at`) WHERE agent_type is not null;--> statement-breakpoint
CREATE INDEX `activity_by_subject` ON `activity` (`subject`,`created_at`) WHERE subject is not null;--> statement-breakpoint
CREATE INDEX `activity_by_provider_id` ON `activity` (`provider_id`,`created_at`) WHERE provider_id is not null;--> statement-breakpoint
CREATE INDEX `activity_by_model_name` ON `activity` (`model_name`,`created_at`) WHERE model_name is not null;--> statement-breakpoint
CREATE INDEX `activity_by_parent_id` ON `activity` (`parent_id`,`created_at`) WHERE parent_id is not null;--> statement-breakpoint
CREATE INDEX `activity_by_dedup_key` ON `activity` (`dedup_key`,`created_at`) WHERE dedup_key is not null;--> statement-breakpoint
CREATE INDEX `activity_by_import_id` ON `activity` (`import_id`,`created_at`) WHERE import_id is not null;--> statement-breakpoint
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
--> statement-breakpoint
CREATE UNIQUE INDEX `subject_by_name` ON `subject` (`project`,`agent_type`,`subject`);--> statement-breakpoint
CREATE INDEX `subject_by_failures` ON `subject` (`failures`);--> statement-breakpoint
CREATE INDEX `subject_by_block` ON `subject` (`blocked_until`);--> statement-breakpoint
CREATE INDEX `subject_by_tokens` ON `subject` (`spent_tokens`);--> statement-breakpoint
CREATE INDEX `subject_by_use` ON `subject` (`used_at`);--> statement-breakpoint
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
--> statement-breakpoint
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
--> statement-breakpoint
CREATE INDEX `call_by_group` ON `call` (`group_id`);--> statement-breakpoint
CREATE INDEX `call_wasted` ON `call` (`group_id`) WHERE waste_cause is not null;--> statement-breakpoint
CREATE INDEX `call_by_cause` ON `call` (`waste_cause`,`group_id`) WHERE waste_cause is not null;--> statement-breakpoint
CREATE INDEX `call_by_cause_in_time` ON `call` (`waste_cause`) WHERE waste_cause is not null;--> statement-breakpoint
CREATE INDEX `call_with_trouble` ON `call` (`id`) WHERE attempt_log is not null;--> statement-breakpoint
CREATE INDEX `call_by_activity` ON `call` (`activity_id`) WHERE activity_id is not null;--> statement-breakpoint
CREATE INDEX `call_by_subject` ON `call` (`subject`,`group_id`) WHERE subject is not null;--> statement-breakpoint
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
--> statement-breakpoint
CREATE UNIQUE INDEX `call_group_by_labels` ON `call_group` (`project`,`provider_id`,`model`,`agent_type`,`key_id`,`outcome`,`provider_rate_limited`);--> statement-breakpoint
CREATE TABLE `call_journal` (
	`id` integer PRIMARY KEY NOT NULL,
	`records` text NOT NULL
);
--> statement-breakpoint
CREATE TABLE `agent_type` (
	`project` text NOT NULL,
	`name` text NOT NULL,
	`concurrency` integer,
	PRIMARY KEY(`project`, `name`),
	FOREIGN KEY (`project`) REFERENCES `project`(`name`) ON UPDATE no action ON DELETE cascade,
	CONSTRAINT "concurrency_is_limit" CHECK("agent_type"."concurrency" is null or (typeof("agent_type"."concurrency") = 'integer' and "agent_type"."concurrency" >= 1))
);
--> statement-breakpoint
CREATE TABLE `category` (
	`name` text PRIMARY KEY NOT NULL,
	`model` text,
	`initial_wait_ms` integer,
	`poll_interval_ms` integer,
	`timeout_ms` integer
);
--> statement-breakpoint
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
--> statement-breakpoint
CREATE INDEX `limit_change_changed_at` ON `limit_change` (`changed_at`);--> statement-breakpoint
CREATE TABLE `project` (
	`name` text PRIMARY KEY NOT NULL,
	`concurrency` integer,
	CONSTRAINT "concurrency_is_limit" CHECK("project"."concurrency" is null or (typeof("project"."concurrency") = 'integer' and "project"."concurrency" >= 1))
);
--> statement-breakpoint
CREATE TABLE `setting` (
	`name` text PRIMARY KEY NOT NULL,
	`value` integer
);
--> statement-breakpoint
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
--> statement-breakpoint
CREATE TABLE `activity_waste` (
	`activity_id` text PRIMARY KEY NOT NULL,
	`cause` text,
	`repost_after` integer,
	`changed_at` integer NOT NULL
);
--> statement-breakpoint
CREATE INDEX `activity_waste_to_repost` ON `activity_waste` (`repost_after`) WHERE repost_after is not null;--> statement-breakpoint
CREATE INDEX `activity_waste_by_time` ON `activity_waste` (`changed_at`);--> statement-breakpoint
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
--> statement-breakpoint
CREATE INDEX `ending_by_activity` ON `ending` (`activity_id`);--> statement-breakpoint
CREATE INDEX `ending_by_state` ON `ending` (`import_id`,`state`,`ended_at`);--> statement-breakpoint
CREATE INDEX `ending_half_counted` ON `ending` (`import_id`,`state`,`project`,`ended_at`) WHERE state in ('common', 'project');--> statement-breakpoint
CREATE INDEX `ending_by_time` ON `ending` (`ended_at`);--> statement-breakpoint
CREATE TABLE `ending_import` (
	`id` text PRIMARY KEY NOT NULL,
	`state` text NOT NULL
);
--> statement-breakpoint
CREATE TABLE `priced_model` (
	`id` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `priced_model_key_unique` ON `priced_model` (`key`);--> statement-breakpoint
CREATE TABLE `prune_mark` (
	`id` integer PRIMARY KEY NOT NULL,
	`pruned_through` integer NOT NULL
);
--> statement-breakpoint
CREATE TABLE `rollup` (
	`id` integer PRIMARY KEY NOT NULL,
	`wasted_tokens` integer NOT NULL,
	`expires_at` integer,
	`tally` blob NOT NULL
);
--> statement-breakpoint
CREATE INDEX `rollup_by_expiry` ON `rollup` (`expires_at`) WHERE expires_at is not null;--> statement-breakpoint
CREATE TABLE `rollup_scope` (
	`id` integer PRIMARY KEY NOT NULL,
	`key` text NOT NULL
);
--> statement-breakpoint
CREATE UNIQUE INDEX `rollup_scope_key_unique` ON `rollup_scope` (`key`);--> statement-breakpoint
CREATE TABLE `waste_rank` (
	`id` integer PRIMARY KEY NOT NULL,
	`dimension` integer NOT NULL,
	`window_id` integer NOT NULL,
	`wasted_tokens` integer NOT NULL
);
--> statement-breakpoint
CREATE INDEX `waste_rank_by_tokens` ON `waste_rank` (`dimension`,`window_id`,`wasted_tokens`);--> statement-breakpoint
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
--> statement-breakpoint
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
