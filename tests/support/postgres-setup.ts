import { PostgresCluster, postgresInstallation } from "./postgres-cluster.ts";

/** Vitest's global setup. It starts the cluster that all of a run's tests share. */
export default async function startSharedCluster() {
  // Each project inherits this setup from the root configuration.
  if (!postgresInstallation || process.env.HEADGATE_TEST_POSTGRES_URL) return;
  const cluster = await PostgresCluster.create();
  process.env.HEADGATE_TEST_POSTGRES_URL = cluster.superuserUrl;
  return () => cluster.destroy();
}
