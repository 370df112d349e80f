import { workerData } from "node:worker_threads";
import { serveRequests } from "../storage-thread.ts";
import { SqliteConnection } from "./connection.ts";

serveRequests(() => new SqliteConnection(workerData));
