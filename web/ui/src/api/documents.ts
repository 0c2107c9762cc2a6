// The API carries files and secrets in base64.

export function toBase64(text: string): string {
  return btoa(Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join(""));
}

export function fromBase64(encoded: string): string {
  return new TextDecoder().decode(Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0)));
}

/** The options of a call whose body is a file as it is, not JSON. */
export function asFile(text: string): { body: string; bodySerializer: (body: string) => string } {
  return { body: text, bodySerializer: (body) => body };
}
