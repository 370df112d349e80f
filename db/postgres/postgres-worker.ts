import { workerData } from "node:worker_threads";
import { serveRequests } from "../storage-thread.ts";
import { PostgresPool } from "./pool.ts";

serveRequests(() => new PostgresPool(workerData));
