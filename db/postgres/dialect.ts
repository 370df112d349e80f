export interface TranslatedStatement {
  readonly text: string;
  /** The `:name` of each parameter, in order. Empty if the statement uses `?`. */
  readonly parameterNames: readonly string[];
}

/** `activityKind` may be too long for an index entry. Only its equality matters, so a hash serves. */
function hashLabels(concatenation: string): string {
  const labels = concatenation.replaceAll("quote(", "quote_nullable(");
  return `(cast(hashtextextended(${labels}, 0) as text) collate "C")`;
}

/** Rewrites the few forms in which the shared queries and PostgreSQL differ. */
export function translateStatement(sql: string): TranslatedStatement {
  const indexes = new Map<string, number>();
  let positionalCount = 0;
  // For an id that the database generates, drizzle's SQLite dialect inserts a literal `null`.
  const isDrizzleInsert = sql.startsWith('insert into "');
  const text = sql.replace(
    /'[^']*'|"[^"]*"|\?|:(\w+)|quote\(\w+\)(?: \|\| quote\(\w+\))*|(?<=\(|, )null\b|as blob\b/g,
    (token, name?: string) => {
      if (name) return `$${indexes.getOrInsert(name, indexes.size + 1)}`;
      if (token === "?") return `$${++positionalCount}`;
      if (token === "as blob") return "as bytea";
      if (token.startsWith("quote(")) return hashLabels(token);
      return token === "null" && isDrizzleInsert ? "default" : token;
    },
  );
  return { text, parameterNames: [...indexes.keys()] };
}
