/** Decodes as UTF-8 the bytes of a string that was decoded as Latin-1. */
export function decodeLatin1AsUtf8(text: string): string {
  return /[\x80-\xff]/.test(text) ? Buffer.from(text, "latin1").toString() : text;
}
