/*
 * The floor for a gateway on Node: `node:http` and undici, with the request body buffered as a retry
 * would need it, and no limiter, parsing or record. Arguments: the provider's origin and the port.
 */
import { createServer, type IncomingHttpHeaders } from "node:http";
import { Pool } from "undici";

const HOP_HEADERS = new Set(["host", "connection", "keep-alive", "transfer-encoding"]);

const [providerUrl = "", port] = process.argv.slice(2);
const pool = new Pool(providerUrl, { allowH2: false });

function copyHeaders(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  const copy: IncomingHttpHeaders = {};
  for (const name in headers) if (!HOP_HEADERS.has(name)) copy[name] = headers[name];
  return copy;
}

createServer({ keepAliveTimeout: 620_000 }, (request, response) => {
  const { method = "GET", url: path = "/" } = request;
  if (path === "/ready") return void response.end();
  const chunks: Buffer[] = [];
  request.on("data", (chunk: Buffer) => chunks.push(chunk));
  request.on("end", () => {
    const body = Buffer.concat(chunks.splice(0));
    pool.dispatch(
      { method, path, headers: copyHeaders(request.headers), body },
      {
        onRequestStart() {},
        onResponseStart(_controller, status, headers) {
          response.writeHead(status, copyHeaders(headers));
        },
        onResponseData(controller, chunk) {
          if (response.write(chunk)) return;
          controller.pause();
          response.once("drain", () => controller.resume());
        },
        onResponseEnd: () => response.end(),
        onResponseError: () => response.destroy(),
      },
    );
  });
}).listen({ host: "127.0.0.1", port: Number(port), backlog: 65_535 });
