import { Busboy } from "@fastify/busboy";
import { MAX_VALUE_BYTES } from "./request-scanner.ts";

/** Parsing this much of the smallest possible parts takes roughly 10 ms. */
const BYTES_PER_ITERATION = 32 * 1024;

export interface MultipartSummary {
  /** The last `model` field, as the last repeated key wins in JSON. */
  model: string | null;
  /** Set if the form has a second part of that name, in any letter case. */
  isModelAmbiguous?: boolean;
  /** The format of a transcript. `text` if the form has several, since that has no usage. */
  responseFormat?: string;
  /** Up to `MAX_VALUE_BYTES`. */
  promptBytes: number;
  imageCount: number;
}

/**
 * Reads the fields of a `multipart/form-data` body. Files are passed over as views of `body`, and
 * never copied. A malformed body yields what precedes the fault, and the provider rejects it.
 */
export async function scanMultipart(
  body: Buffer,
  contentType: string,
  yieldToEventLoop: () => Promise<boolean>,
): Promise<MultipartSummary> {
  const summary: MultipartSummary = { model: null, promptBytes: 0, imageCount: 0 };
  let modelPartCount = 0;
  const countModelPart = (name: string | undefined): void => {
    if (name?.toLowerCase() === "model" && ++modelPartCount > 1) summary.isModelAmbiguous = true;
  };
  try {
    const parser = new Busboy({
      headers: { "content-type": contentType },
      // By default a part of type `application/octet-stream` is a file, but servers go by its name.
      isPartAFile: (name, type, fileName) =>
        fileName !== undefined || (name !== "model" && type === "application/octet-stream"),
      limits: { fieldSize: MAX_VALUE_BYTES },
    });
    parser.on("error", ignoreError);
    parser.on("field", (name, value, _isNameTruncated, isValueTruncated) => {
      countModelPart(name);
      if (name === "model") summary.model = isValueTruncated ? null : value;
      if (name === "response_format")
        summary.responseFormat = (summary.responseFormat ?? value) === value ? value : "text";
      if (name === "prompt") summary.promptBytes = Buffer.byteLength(value);
    });
    parser.on("file", (name, file) => {
      countModelPart(name);
      if (/^image(?:\[\d*\])?$/.test(name)) summary.imageCount++;
      file.on("error", ignoreError).resume();
    });
    // The parser emits each part within the event-loop iteration in which it is written.
    for (let offset = 0; offset < body.length; offset += BYTES_PER_ITERATION) {
      parser.write(body.subarray(offset, offset + BYTES_PER_ITERATION));
      if (!(await yieldToEventLoop())) break;
    }
  } catch {
    // `contentType` has no valid boundary.
  }
  return summary;
}

function ignoreError(): void {}
