import { newPoolSchema, poolPatchSchema, poolSchema } from "#contract/pools.ts";
import * as mutations from "#services/config/mutations.ts";
import type { ConfigurationStore } from "#services/config/store.ts";
import { getPool } from "#services/config/views.ts";
import type { Route } from "../http/route.ts";
import { createResourceRoutes } from "./config-entry.ts";

export function createPoolRoutes(store: ConfigurationStore): Route[] {
  return createResourceRoutes(store, {
    name: "pool",
    newSchema: newPoolSchema,
    patchSchema: poolPatchSchema,
    itemSchema: poolSchema,
    deletedDescription: "Removed; its members and their history are kept",
    getItem: getPool,
    createItem: mutations.createPool,
    updateItem: mutations.updatePool,
    deleteItem: mutations.deletePool,
  });
}
