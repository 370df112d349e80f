import * as z from "zod";
import { type ErrorCode, statusByErrorCode } from "#core/errors.ts";
import { descriptions } from "./descriptions.ts";

const errorCodes = Object.keys(statusByErrorCode) as ErrorCode[];

export const errorAnswerSchema = z.strictObject({
  error: z
    .strictObject({
      code: z.enum(errorCodes).describe("A stable code, also sent in `x-headgate-error`"),
      message: z.string().describe(descriptions.message),
      fields: z
        .record(z.string(), z.string())
        .optional()
        .describe("An error message for each field"),
    })
    .describe("Why the request failed"),
});

export const openApiDocumentSchema = z.looseObject({
  openapi: z.string().describe("The version of the OpenAPI specification"),
});

// The part of OpenAPI 3.1 that Headgate's document uses.

export type JsonSchema = z.core.JSONSchema.JSONSchema;

export type Content = Record<string, { schema?: JsonSchema; example?: unknown }>;

export interface Header {
  description?: string;
  schema: JsonSchema;
}

export interface Parameter extends Header {
  name: string;
  in: "path" | "query" | "header";
  required: boolean;
  example?: string;
}

export interface Response {
  description: string;
  headers?: Record<string, Header>;
  content?: Content;
}

export interface Operation {
  operationId: string;
  tags: string[];
  summary: string;
  description: string;
  security: Record<string, string[]>[];
  parameters: Parameter[];
  requestBody?: { required: boolean; content: Content };
  responses: Record<string, Response>;
}

/** By path, then by lower-case method. */
export type Paths = Record<string, Record<string, Operation>>;

export interface OpenApiDocument {
  openapi: string;
  info: { title: string; version: string; description: string };
  servers: { url: string }[];
  tags: { name: string }[];
  paths: Paths;
  webhooks: Paths;
  components: { schemas: Record<string, JsonSchema>; securitySchemes: Record<string, object> };
}
