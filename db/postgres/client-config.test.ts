import pg from "pg";
import { expect, test } from "vitest";
import { createClientConfig } from "./client-config.ts";

test.each([
  ["", false],
  ["?sslmode=disable", false],
  ["?sslmode=require", { rejectUnauthorized: false }],
  ["?port=1&sslmode=prefer&user=a", { rejectUnauthorized: false }],
  ["?sslmode=verify-full", {}],
])("the query %j verifies the certificate as libpq does", (query, expected) => {
  const client = new pg.Client(createClientConfig(`postgres://127.0.0.1/headgate${query}`));
  expect(client.ssl).toEqual(expected);
});
