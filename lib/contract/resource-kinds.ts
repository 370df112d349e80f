/** What a config document changes and the audit log names. The CLI reads this without loading zod. */
export const resourceKinds = [
  "settings",
  "provider",
  "model",
  "pool",
  "project",
  "agent_type",
  "category",
  "key",
  "alert",
] as const;
