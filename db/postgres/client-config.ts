import pg from "pg";

const CONNECT_TIMEOUT_MS = 3000;
const KEEPALIVE_DELAY_MS = 10_000;

/**
 * PostgreSQL's text cannot hold U+0000, so U+0000 and U+0001 are stored as U+0001 followed by
 * U+0001 and U+0002. The encoding preserves order. Values of other types are returned unchanged.
 */
export function encodeValue(value: unknown): unknown {
  if (typeof value !== "string") return value;
  return value.replaceAll("\x01", "\x01\x02").replaceAll("\0", "\x01\x01");
}

function decodeText(text: string): string {
  if (!text.includes("\x01")) return text;
  return text.replaceAll("\x01\x01", "\0").replaceAll("\x01\x02", "\x01");
}

/** Without `uselibpqcompat`, `pg` reads these modes as `verify-full`, unlike `psql` and `pg_dump`. */
const LIBPQ_SSL_MODE = /[?&]sslmode=(prefer|require|verify-ca)(?=&|$)/;

/** Settings for any connection. `bigint` and `numeric` values are read as numbers. */
export function createClientConfig(url: string): pg.ClientConfig {
  const types = new pg.TypeOverrides();
  types.setTypeParser(pg.types.builtins.INT8, Number);
  types.setTypeParser(pg.types.builtins.NUMERIC, Number);
  types.setTypeParser(pg.types.builtins.TEXT, decodeText);
  return {
    connectionString: url.replace(LIBPQ_SSL_MODE, "$&&uselibpqcompat=true"),
    fallback_application_name: "headgate",
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    keepAlive: true,
    keepAliveInitialDelayMillis: KEEPALIVE_DELAY_MS,
    types,
  };
}
