import * as z from "zod";
import { createTextSchema, timeSchema } from "./fields.ts";
import { SESSION_SECRET_HEADER } from "./principal.ts";

const MAX_TOKEN_LENGTH = 1024;

export const signInSchema = z.strictObject({
  token: createTextSchema(MAX_TOKEN_LENGTH)
    .min(1, "Must not be empty")
    .describe("The admin token, a read-only key, or the token of a sign-in link"),
});

export const sessionSchema = z.strictObject({
  version: z.string().describe("Headgate's version"),
  role: z.enum(["admin", "reader"]).describe("`reader` for a read-only key and its sessions"),
  publicUrl: z
    .string()
    .nullable()
    .describe("The configured URL at which clients reach Headgate, if any"),
});

export const newSessionSchema = sessionSchema.extend({
  sessionSecret: z
    .string()
    .describe(`Send it in ${SESSION_SECRET_HEADER}, together with the cookie`),
});

export const signInLinkSchema = z.strictObject({
  url: z.string().describe("The link, which signs one browser in"),
  expiresAt: timeSchema.describe("When the link stops working"),
});

export type Session = z.infer<typeof sessionSchema>;
export type NewSession = z.infer<typeof newSessionSchema>;
export type SignInLink = z.infer<typeof signInLinkSchema>;
