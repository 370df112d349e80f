import { createCommandAction } from "./cli.ts";
import type { Action } from "./installation.ts";

export const importActions: Record<string, Action> = {
  "import activities --dry-run": createCommandAction("import activities history.csv --dry-run"),
  async "Import and undo, by the client"({ client, historyFile, size }) {
    const { id, imported } = await client.imports.activities(historyFile);
    if (id === null || imported !== size.importRows)
      throw new Error(`Expected ${size.importRows} imported rows, got ${imported}.`);
    await client.imports.undo(id);
  },
};
