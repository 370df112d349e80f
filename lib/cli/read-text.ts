import { createReadStream } from "node:fs";
import { decodeBuffer } from "encoding-sniffer";
import { attachPathToErrors } from "./file-errors.ts";

const MAX_BYTES = 16 * 1024 * 1024;

/** Reads a configuration file, or standard input if `file` is `-`. */
export async function readText(file: string): Promise<string> {
  const chunks: Buffer[] = [];
  let byteCount = 0;
  await attachPathToErrors(file, async () => {
    for await (const chunk of file === "-" ? process.stdin : createReadStream(file)) {
      byteCount += chunk.length;
      if (byteCount > MAX_BYTES) throw new Error(`${file} is larger than 16 MB`);
      chunks.push(chunk);
    }
  });
  const text = decodeBuffer(Buffer.concat(chunks), { defaultEncoding: "utf-8" });
  if (text.includes("\ufffd")) throw new Error(`${file} is not UTF-8 text. Save it as UTF-8`);
  return text.replace(/\r\n?/g, "\n");
}
