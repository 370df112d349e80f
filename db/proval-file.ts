import Sqlite from "better-sqlite3";

/** The optional columns are those that only some of Proval's releases have. */
export interface ProvalProvider {
  readonly id: number;
  readonly provider: string;
  readonly label: string | null;
  readonly base_url: string | null;
  readonly api_key: string | null;
  readonly timeout_second?: number | null;
  readonly concurrency?: number | null;
  readonly request_concurrency?: number | null;
  readonly activity_concurrency?: number | null;
}

/** Times are Unix seconds. */
export interface ProvalActivity {
  readonly id: number;
  readonly repository_path: string | null;
  readonly model_provider_id: number | null;
  readonly model_name: string | null;
  readonly type: string;
  readonly status: string;
  readonly target_iid: number | null;
  readonly input_token: number | null;
  readonly cached_input_token: number | null;
  readonly output_token: number | null;
  readonly error_message: string | null;
  readonly created_at: number;
  readonly completed_at: number | null;
}

export interface ProvalFile {
  readonly providers: ProvalProvider[];
  readonly activities: ProvalActivity[];
}

/** Reads the database of Proval, a code review agent, and never writes to it. */
export function readProvalFile(path: string): ProvalFile {
  let client: Sqlite.Database | undefined;
  try {
    client = new Sqlite(path, { readonly: true });
    return {
      providers: client
        .prepare<[], ProvalProvider>("select * from model_provider order by id")
        .all(),
      activities: client
        .prepare<[], ProvalActivity>(
          `select id, repository_path, model_provider_id, model_name, type, status, target_iid,
            input_token, cached_input_token, output_token, error_message, created_at, completed_at
          from activity order by id`,
        )
        .all(),
    };
  } catch (cause) {
    throw new Error(`${path} cannot be read as Proval's database (${(cause as Error).message})`);
  } finally {
    client?.close();
  }
}
