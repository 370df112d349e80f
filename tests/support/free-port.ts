import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

/** The port is below the ephemeral range, so no socket takes it while the server is stopped. */
export async function findFreePort(): Promise<number> {
  const port = randomInt(20_000, 32_000);
  await using server = createServer().listen(port, "127.0.0.1");
  try {
    await once(server, "listening");
    return port;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EADDRINUSE") throw error;
    return await findFreePort();
  }
}
