import type * as z from "zod";
import { putOptionsSchema } from "#contract/config.ts";
import type { Configuration } from "#contract/config-snapshot.ts";
import { createIdParamsSchema, createPageSchema, pageQuerySchema } from "#contract/fields.ts";
import { HeadgateError } from "#core/errors.ts";
import type { ConfigurationTable } from "#db/queries/configuration.ts";
import type { ConfigTransaction } from "#services/config/mutations.ts";
import type { ConfigurationStore } from "#services/config/store.ts";
import {
  defineEmptyResponse,
  defineJsonResponse,
  defineRoute,
  noContent,
  type Route,
} from "../http/route.ts";

/** `GET /api/{table}`, which lists the entries of a configuration table. */
export function createListRoute<Item>(
  store: ConfigurationStore,
  table: ConfigurationTable,
  itemSchema: z.ZodType<Item>,
  getItem: (configuration: Configuration, name: string) => Item,
): Route {
  return defineRoute({
    method: "GET",
    path: `/api/${table}`,
    summary: `List ${table}`,
    access: "reader",
    query: pageQuerySchema,
    responses: defineJsonResponse(`A page of ${table}, newest first`, createPageSchema(itemSchema)),
    handle: async ({ query }) => ({ json: await store.list(table, query, getItem) }),
  });
}

interface ResourceDefinition<New, Patch, Item> {
  readonly name: "provider" | "pool";
  readonly newSchema: z.ZodType<New>;
  readonly patchSchema: z.ZodType<Patch>;
  readonly itemSchema: z.ZodType<Item>;
  /** Describes the response to a DELETE. */
  readonly deletedDescription: string;
  getItem(configuration: Configuration, id: string): Item;
  createItem(transaction: ConfigTransaction, fields: New): Item;
  updateItem(transaction: ConfigTransaction, id: string, patch: Patch): Item;
  deleteItem(transaction: ConfigTransaction, id: string): void;
}

/** The routes that list, add, read, change and remove a resource with an id. */
export function createResourceRoutes<New, Patch, Item>(
  store: ConfigurationStore,
  resource: ResourceDefinition<New, Patch, Item>,
): Route[] {
  const { name, itemSchema, getItem, createItem, updateItem, deleteItem } = resource;
  const itemPath = { path: `/api/${name}s/{id}`, params: createIdParamsSchema(name) };
  const responses = defineJsonResponse(`The ${name}`, itemSchema);
  return [
    createListRoute(store, `${name}s`, itemSchema, getItem),
    defineRoute({
      method: "POST",
      path: `/api/${name}s`,
      summary: `Add a ${name}`,
      access: "admin",
      body: resource.newSchema,
      responses: { 201: { description: `The ${name}`, schema: itemSchema } },
      handle: async ({ body }) => ({
        status: 201,
        json: await store.change((transaction) => createItem(transaction, body)),
      }),
    }),
    defineRoute({
      ...itemPath,
      method: "GET",
      summary: `Read a ${name}`,
      access: "reader",
      responses,
      handle: ({ params }) => ({ json: getItem(store.current, params.id) }),
    }),
    defineRoute({
      ...itemPath,
      method: "PATCH",
      summary: `Change a ${name}`,
      access: "admin",
      body: resource.patchSchema,
      responses,
      handle: async ({ params, body }) => ({
        json: await store.change((transaction) => updateItem(transaction, params.id, body)),
      }),
    }),
    defineRoute({
      ...itemPath,
      method: "DELETE",
      summary: `Remove a ${name}`,
      access: "admin",
      responses: defineEmptyResponse(resource.deletedDescription),
      async handle({ params }) {
        await store.change((transaction) => deleteItem(transaction, params.id));
        return noContent;
      },
    }),
  ];
}

interface EntryDefinition<Params, Patch, Entry> {
  readonly path: string;
  /** Completes the summaries "Set …" and "Remove …". */
  readonly description: string;
  readonly params: z.ZodType<Params>;
  readonly patchSchema: z.ZodType<Patch>;
  readonly entrySchema: z.ZodType<Entry>;
  hasEntry(configuration: Configuration, params: Params): boolean | undefined;
  putEntry(transaction: ConfigTransaction, params: Params, patch: Patch): Entry;
  deleteEntry(transaction: ConfigTransaction, params: Params): void;
}

/** The PUT and DELETE routes of a named configuration entry. */
export function createEntryRoutes<Params extends object, Patch, Entry>(
  store: ConfigurationStore,
  entry: EntryDefinition<Params, Patch, Entry>,
): Route[] {
  const common = { path: entry.path, access: "admin", params: entry.params } as const;
  return [
    defineRoute({
      ...common,
      method: "PUT",
      summary: `Set ${entry.description}`,
      query: putOptionsSchema,
      body: entry.patchSchema,
      responses: defineJsonResponse("The updated entry", entry.entrySchema),
      handle: async ({ params, query, body }) => ({
        json: await store.change((transaction) => {
          if (query.createOnly && entry.hasEntry(transaction.before, params)) {
            const problem = `"${Object.values(params).at(-1)}" already exists`;
            throw new HeadgateError("conflict", problem, { fields: { name: problem } });
          }
          return entry.putEntry(transaction, params, body);
        }),
      }),
    }),
    defineRoute({
      ...common,
      method: "DELETE",
      summary: `Remove ${entry.description}`,
      responses: defineEmptyResponse("Removed, with any nested entries"),
      async handle({ params }) {
        await store.change((transaction) => entry.deleteEntry(transaction, params));
        return noContent;
      },
    }),
  ];
}
