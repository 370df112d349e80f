import { Ajv2020 } from "ajv/dist/2020.js";
import addFormats from "ajv-formats";
import { requestJson } from "#client/request.ts";
import type { OpenApiDocument } from "#contract/openapi.ts";
import type { Route } from "#server/http/route.ts";
import { Router } from "#server/http/router.ts";

interface ApiResponse {
  status: number;
  headers: Headers;
  body: unknown;
}

/** Validates API responses against the OpenAPI document. */
export class Contract {
  readonly #ajv = addFormats(new Ajv2020({ strictSchema: false, allowUnionTypes: true }));
  readonly #router: Router;
  readonly document: OpenApiDocument;

  constructor(document: OpenApiDocument) {
    this.document = document;
    this.#ajv.addSchema({ components: document.components }, "api");
    const operations = Object.entries(document.paths).flatMap(([path, byMethod]) =>
      Object.keys(byMethod).map((method) => ({ path, method: method.toUpperCase() })),
    );
    this.#router = new Router(operations as Route[]);
  }

  /** Returns the operation that matches, such as `GET /api/keys/{id}`. */
  findOperation(method: string, url: string) {
    // A parameter's value is irrelevant here, and may be invalid percent-encoding.
    const [path = ""] = url.split("?");
    const route = this.#router.find(method, path.replaceAll("%", "_"))?.route;
    return route && `${route.method} ${route.path}`;
  }

  /** Throws if `actual` does not conform to the document. */
  check(method: string, url: string, actual: ApiResponse) {
    if (!/^\/(api\/|metrics)/.test(url)) return;
    const violation = this.#findViolation(method, url, actual);
    if (violation)
      throw new Error(`${method} ${url} does not conform to the OpenAPI document: ${violation}`);
  }

  #findViolation(method: string, url: string, { status, headers, body }: ApiResponse) {
    const [verb = "", path] = this.findOperation(method, url)?.split(" ") ?? [];
    if (!path) return [404, 405, 503].includes(status) ? null : "it is not described";
    const responses = this.document.paths[path]?.[verb.toLowerCase()]?.responses ?? {};
    const response = responses[status] ?? responses[`${Math.floor(status / 100)}XX`];
    if (!response) return `status ${status} is not listed`;
    if (!response.content) return body === "" ? null : "it should have no body";
    const [type = ""] = (headers.get("content-type") ?? "").split(";");
    const media = response.content[type];
    if (!media) return `content type "${type}" is not listed`;
    if (!media.schema || this.#ajv.validate(`api${media.schema.$ref}`, body)) return null;
    return JSON.stringify(this.#ajv.errors);
  }
}

export async function fetchContract(url: string, token: string | undefined) {
  return new Contract(await requestJson({ url, token }, "GET", "/api/openapi.json"));
}
