import { readFileSync } from "node:fs";
import { Validator } from "@seriousme/openapi-schema-validator";
import { beforeAll, expect, test } from "vitest";
import type { OpenApiDocument } from "#contract/openapi.ts";
import { statusByErrorCode } from "#core/errors.ts";
import { Contract } from "../support/contract.ts";
import { listRoutes } from "../support/routes.ts";
import { startHeadgateForFile } from "../support/suite.ts";

const headgate = startHeadgateForFile();
let document: OpenApiDocument;

beforeAll(async () => {
  document = await headgate.api("GET", "/api/openapi.json");
});

test("the document is valid OpenAPI 3.1, and a corrupted one is not", async () => {
  const validator = new Validator();
  expect(await validator.validate(structuredClone(document))).toEqual({ valid: true });
  expect(validator.version).toBe("3.1");
  const components = { ...document.components, schemas: {} };
  for (const corruption of [{ info: {} }, { components }]) {
    const corrupted = structuredClone({ ...document, ...corruption });
    expect(await new Validator().validate(corrupted)).toMatchObject({ valid: false });
  }
});

test("the document describes every route and the gateway, each with a unique operationId", () => {
  const operations = Object.entries(document.paths).flatMap(([path, byMethod]) =>
    Object.entries(byMethod).map(([method, operation]) => ({ method, path, ...operation })),
  );
  expect(operations.map(({ method, path }) => `${method.toUpperCase()} ${path}`).sort()).toEqual(
    [
      ...listRoutes().map(({ method, path }) => `${method} ${path}`),
      "GET /p/{provider}/{path}",
      "POST /p/{provider}/{path}",
    ].sort(),
  );
  expect(new Set(operations.map(({ operationId }) => operationId)).size).toBe(operations.length);
  for (const { path, parameters } of operations) {
    const declared = parameters.filter(
      (parameter) => parameter.in === "path" && parameter.required,
    );
    expect(
      declared.map(({ name }) => `{${name}}`),
      path,
    ).toEqual(path.match(/\{\w+\}/g) ?? []);
  }
});

test("every field and parameter has a description", () => {
  function listUndescribed(value, path) {
    if (typeof value !== "object" || value === null) return [];
    const fields = [
      ...Object.entries(value.properties ?? {}),
      ...(value.parameters ?? []).map((parameter) => [parameter.name, parameter]),
    ];
    return [
      ...fields.filter(([, field]) => !field.description).map(([name]) => `${path}: ${name}`),
      ...Object.entries(value).flatMap(([key, child]) => listUndescribed(child, `${path} ${key}`)),
    ];
  }
  expect(listUndescribed({ a: { properties: { b: {} } } }, "")).toEqual([" a: b"]);
  expect(listUndescribed(document, "")).toEqual([]);
});

test("request schemas describe the input before transforms", () => {
  const { get, post } = document.paths["/api/keys"];
  expect(get.parameters).toMatchObject([
    { name: "includeRevoked", required: false, schema: { type: "boolean", default: false } },
    { name: "search", required: false },
    { name: "limit", schema: { type: "integer", maximum: 1000, default: 100 } },
    { name: "cursor" },
  ]);
  expect(post.requestBody?.content["application/json"].schema).toEqual({
    $ref: "#/components/schemas/NewKey",
  });
  expect(document.components.schemas.NewKey).toMatchObject({
    required: ["name"],
    additionalProperties: false,
  });
  expect(document.paths["/api/imports/activities"].post.requestBody?.content).toHaveProperty(
    "text/csv",
  );
  expect(document.paths["/api/health"].get.security).toEqual([]);
});

test("Contract.check detects each kind of violation", async () => {
  const contract = new Contract(document);
  const valid = await headgate.send("POST", "/api/keys", { name: "a" });
  const createCheck =
    (change: object, path = "/api/keys") =>
    () =>
      contract.check("POST", path, { ...valid, ...change });
  expect(createCheck({})).not.toThrow();
  expect(createCheck({}, "/api/undescribed")).toThrow("not described");
  expect(createCheck({ status: 200 })).toThrow("status 200 is not listed");
  expect(createCheck({ headers: new Headers({ "content-type": "text/html" }) })).toThrow(
    "content type",
  );
  expect(createCheck({ body: { ...valid.body, hash: "x" } })).toThrow("additional properties");
  expect(createCheck({ body: { ...valid.body, key: undefined } })).toThrow(
    "required property 'key'",
  );
  expect(createCheck({ body: { ...valid.body, createdAt: "today" } })).toThrow("date-time");
  expect(createCheck({ status: 400, body: { error: { code: "oops", message: "" } } })).toThrow(
    "allowed values",
  );
});

test("docs/api.md lists every error code, with its status", () => {
  const rows = readFileSync("docs/api.md", "utf8").matchAll(/^\| `(\w+)` +\| (\d{3}) /gm);
  const listed = [...rows].map(([, code, status]) => [code, Number(status)]);
  expect(Object.fromEntries(listed)).toEqual(statusByErrorCode);
});

// Generated clients use these names, and each comes from the name of an export in lib/contract.
test("the document keeps every published schema name", () => {
  const publishedNames = `
    Activity ActivityDetail ActivityKey ActivityPage Advice AdviceList AgentType Alert AlertMessage
    AlertPatch ApplyResult Attempt Blocker Call CallPage Category CategoryPatch ConcurrencyPatch
    ConfigChange ConfigDocument ConnectionTestResult CreatedAlert CreatedKey Delivery ErrorAnswer
    ExportedConfig FinishActivity GetAlertsAnswer GetCategoriesAnswer GetKeysAnswer
    GetLimitChangesAnswer GetProjectsAnswer GetProvidersAnswer GetProvidersByIdModelsAnswer Health
    HistoryImport ImportPage ImportProgress Key LimitChange Live LiveActivities LiveCall LiveLimit
    LiveProvider Model ModelPatch NewAlert NewConnectionTest NewKey NewProvider NewSession
    OpenApiDocument Project Provider ProviderEndpoint ProviderPatch SavedConnectionTest Session
    Settings SettingsPatch SignIn SignInLink StartActivity Stats StatsPoint Subject SubjectName
    SubjectPage Totals Waste WasteRow
  `.match(/\w+/g);
  expect(publishedNames.filter((name) => !(name in document.components.schemas))).toEqual([]);
});
