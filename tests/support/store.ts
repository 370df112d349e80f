/** Selects the store of `openStorage` and `Headgate`. The default is SQLite. */
export const isPostgres = process.env.HEADGATE_TEST_STORE === "postgres";
