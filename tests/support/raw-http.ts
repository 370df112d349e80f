import { type IncomingHttpHeaders, type OutgoingHttpHeaders, request } from "node:http";
import { text } from "node:stream/consumers";

interface RawRequest {
  method?: string;
  headers?: OutgoingHttpHeaders;
  body?: string | Buffer;
  localAddress?: string;
}

/** Sends headers and bodies that `fetch` forbids. Does not follow redirects. */
export function sendRaw(url: string, { body, ...options }: RawRequest = {}) {
  return new Promise<{ status?: number; headers: IncomingHttpHeaders; text: string }>(
    (resolve, reject) => {
      request(url, options, (response) => {
        const { statusCode: status, headers } = response;
        text(response).then((text) => resolve({ status, headers, text }), reject);
      })
        .on("error", reject)
        .end(body);
    },
  );
}

/** Signs in as the sign-in page does. `cookie` is a value for the Cookie header. */
export async function signIn(url: string, token: string, headers: OutgoingHttpHeaders = {}) {
  const body = JSON.stringify({ token });
  const response = await sendRaw(`${url}/api/session`, { method: "POST", headers, body });
  const [setCookie = ""] = response.headers["set-cookie"] ?? [];
  return { ...response, setCookie, cookie: setCookie.split(";")[0] };
}
