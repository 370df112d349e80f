import { resolve } from "node:path";
import * as z from "zod";
import { createQueryIntegerSchema } from "#contract/fields.ts";
import { MAX_DURATION_MS } from "#core/time.ts";
import { MIN_SECRET_LENGTH, SHORT_SECRET_MESSAGE } from "#services/auth/tokens.ts";
import { defaultDataDir } from "./data-files.ts";

export interface ServeFlags {
  readonly port?: string;
  readonly host?: string;
  readonly dataDir?: string;
}

const MAX_PROXIES = 10;
const SHUTDOWN_GRACE_MS = 25_000;
/** A replica also serves its queue while it drains, and other replicas take the new calls. */
const REPLICA_SHUTDOWN_GRACE_MS = 300_000;

const publicUrlSchema = z
  .url({ protocol: /^https?$/, error: "Must be a URL such as https://headgate.example.com" })
  .transform((text) => new URL(text))
  .refine(
    (url) => url.href === `${url.origin}/`,
    "Must have no path: Headgate is served at the root",
  )
  .transform((url) => url.origin);

const trustedProxiesSchema = z.union(
  [createQueryIntegerSchema(0, MAX_PROXIES), z.stringbool().transform(Number)],
  { error: "Must be true, false or the number of reverse proxies" },
);

const advertiseUrlSchema = z
  .url({ protocol: /^http$/, error: "Must be a URL such as http://10.0.0.5:4290" })
  .transform((text) => new URL(text))
  .refine((url) => url.href === `${url.origin}/`, "Must have only a host and a port")
  .transform((url) => url.origin);

const optionsSchema = z.object({
  port: createQueryIntegerSchema(0, 65_535).default(4290),
  host: z.string().default("127.0.0.1"),
  dataDir: z
    .string()
    .prefault(defaultDataDir)
    .transform((path) => resolve(path)),
  adminToken: z
    .string()
    .regex(/^[ -~]+$/, "Must be printable ASCII, because it is sent in a header")
    .min(MIN_SECRET_LENGTH, SHORT_SECRET_MESSAGE)
    .optional(),
  secret: z.string().optional(),
  databaseUrl: z
    .string()
    .regex(/^postgres(ql)?:\/\//, "Must be a URL such as postgres://user:password@host/database")
    .optional(),
  advertiseUrl: advertiseUrlSchema.optional(),
  publicUrl: publicUrlSchema.nullable().default(null),
  trustedProxies: trustedProxiesSchema.default(0),
  shutdownGraceMs: createQueryIntegerSchema(0, MAX_DURATION_MS).optional(),
  logLevel: z.enum(["debug", "info", "warn", "error", "silent"]).default("info"),
  printSignInLink: z.stringbool({ error: "Must be true or false" }).optional(),
  pagesDir: z.string().default(".next"),
});

export interface ServerOptions extends z.infer<typeof optionsSchema> {
  readonly printSignInLink: boolean;
  readonly shutdownGraceMs: number;
  /** Set by the demo, so that every page labels its data as simulated. */
  readonly simulated?: true;
}

export type ReplicaOptions = ServerOptions &
  Record<"databaseUrl" | "secret" | "adminToken", string>;

/** Throws if `databaseUrl` is set without the secrets, which a replica has no disk to keep. */
export function isReplicaOptions(options: ServerOptions): options is ReplicaOptions {
  const missingNames = (["secret", "adminToken"] as const).filter((name) => !options[name]);
  if (options.databaseUrl === undefined || missingNames.length === 0)
    return options.databaseUrl !== undefined;
  throw new Error(
    `HEADGATE_DATABASE_URL needs ${missingNames.map((name) => VARIABLES[name]).join(" and ")}, with the same value on every replica. ` +
      'Generate a value with "openssl rand -hex 24", or after "headgate migrate" use the one in the data directory.',
  );
}

const VARIABLES: Record<keyof typeof optionsSchema.shape, string> = {
  port: "HEADGATE_PORT",
  host: "HEADGATE_HOST",
  dataDir: "HEADGATE_DATA_DIR",
  adminToken: "HEADGATE_ADMIN_TOKEN",
  secret: "HEADGATE_SECRET",
  databaseUrl: "HEADGATE_DATABASE_URL",
  advertiseUrl: "HEADGATE_ADVERTISE_URL",
  publicUrl: "HEADGATE_PUBLIC_URL",
  trustedProxies: "HEADGATE_TRUST_PROXY",
  shutdownGraceMs: "HEADGATE_SHUTDOWN_GRACE_MS",
  logLevel: "HEADGATE_LOG_LEVEL",
  printSignInLink: "HEADGATE_PRINT_SIGN_IN_LINK",
  pagesDir: "HEADGATE_PAGES_DIR",
};

/** A flag overrides its variable. An empty value counts as unset, since Compose files produce them. */
export function readOptions(flags: ServeFlags, env: NodeJS.ProcessEnv): ServerOptions {
  const flagValues = new Map<string, string | undefined>(Object.entries(flags));
  const entries = Object.entries(VARIABLES).map(([name, variable]) => [
    name,
    (flagValues.get(name) ?? env[variable])?.trim() || undefined,
  ]);
  const result = optionsSchema.safeParse(Object.fromEntries(entries));
  if (result.success) {
    const { databaseUrl, shutdownGraceMs, printSignInLink } = result.data;
    return {
      ...result.data,
      shutdownGraceMs:
        shutdownGraceMs ?? (databaseUrl ? REPLICA_SHUTDOWN_GRACE_MS : SHUTDOWN_GRACE_MS),
      // systemd sets JOURNAL_STREAM. The link is an admin credential, and would stay in its log.
      printSignInLink: printSignInLink ?? !env.JOURNAL_STREAM,
    };
  }
  const messages = result.error.issues.map(({ path, message }) => {
    const name = path[0] as keyof typeof VARIABLES;
    return `${flagValues.has(name) ? `--${name}` : VARIABLES[name]}: ${message}`;
  });
  throw new Error(messages.join("\n"));
}
