import * as z from "zod";
import { MAX_DURATION_MS } from "#core/time.ts";
import { descriptions } from "./descriptions.ts";

export const MAX_NAME_LENGTH = 256;
const MAX_PAGE_SIZE = 1000;

export function createIntegerSchema(min: number, max: number): z.ZodInt {
  const error = `Must be a whole number of at least ${min}`;
  return z
    .int({ error })
    .min(min, { error })
    .max(max, { error: `Must be at most ${max}` });
}

/** Every limit. `null` is unlimited. */
export const limitSchema = createIntegerSchema(1, 1e12).nullable();

export const durationSchema = createIntegerSchema(1, MAX_DURATION_MS);

/** A trimmed string of at most `maxLength` characters. */
export function createTextSchema(maxLength: number, typeError?: string): z.ZodString {
  return z.string(typeError).trim().max(maxLength, `Must be at most ${maxLength} characters`);
}

/** A name that a user chooses: a project, an agent type, a subject, a model. */
export const nameSchema = createTextSchema(MAX_NAME_LENGTH)
  .min(1, "Must not be empty")
  .regex(/^\P{Cc}*$/u, "Must not hold control characters");

/** A timestamp in a response. */
export const timeSchema = z.iso.datetime();

/** A timestamp in a request, as epoch milliseconds. A bare date is midnight UTC. */
export const timeInputSchema = z
  .union([z.iso.datetime({ offset: true }), z.iso.date()], {
    error: "Must be an ISO 8601 time with a zone, such as 2026-10-02T09:00:00Z",
  })
  .transform((text) => Date.parse(text));

/** An integer in a query string. */
export function createQueryIntegerSchema(min: number, max: number): z.ZodType<number> {
  return z.preprocess(
    (text) => (typeof text === "string" && /^\d+$/.test(text) ? Number(text) : text),
    createIntegerSchema(min, max),
  );
}

export const pageQueryFields = {
  limit: createQueryIntegerSchema(1, MAX_PAGE_SIZE).default(100).describe(descriptions.limit),
  cursor: z.string().max(1024).optional().describe(descriptions.cursor),
};

export const pageQuerySchema = z.strictObject(pageQueryFields);

/** The path parameters of a route that ends in `{id}`. */
export function createIdParamsSchema(resource: string): z.ZodObject<{ id: z.ZodString }> {
  return z.strictObject({ id: nameSchema.describe(`The ${resource}'s id`) });
}

export interface Page<Item> {
  items: Item[];
  nextCursor: string | null;
}

export function createPageSchema<Item>(item: z.ZodType<Item>): z.ZodType<Page<Item>> {
  return z.strictObject({
    items: z.array(item).describe("One page of the list"),
    nextCursor: z
      .string()
      .nullable()
      .describe("The `cursor` of the next page; null on the last one"),
  });
}
