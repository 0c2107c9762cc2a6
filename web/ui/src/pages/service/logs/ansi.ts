// Programs colour their output with escape codes. The basic colours are kept, and every other code is dropped.

export interface Span {
  text: string;
  colour?: string;
  bold?: boolean;
}

const escapes = /\x1b(?:\[([0-?]*)[ -/]*([@-~])|\][^\x07\x1b]*(?:\x07|\x1b\\)?|[ -/]*[0-~])/g;
// With the marks that would turn the rest of a line around.
const controls = /[\x00-\x08\x0a-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
/** The tokens for black, red, green, yellow, blue, magenta, cyan and white. */
const colours = ["muted", "bad", "good", "warn", "busy", "accent", "busy", undefined];

function restyled(style: Omit<Span, "text">, parameters: string): Omit<Span, "text"> {
  const codes = parameters.split(";").map(Number);
  let { colour, bold } = style;
  for (let code = codes.shift(); code !== undefined; code = codes.shift()) {
    if (code === 0 || code === 38 || code === 39) colour = undefined;
    if (code === 0 || code === 1 || code === 22) bold = code === 1 || undefined;
    if ((code >= 30 && code <= 37) || (code >= 90 && code <= 97)) colour = colours[code % 10];
    if (code === 38 || code === 48) codes.splice(0, codes[0] === 5 ? 2 : 4);
  }
  return { colour, bold };
}

export function spansOf(line: string): Span[] {
  // A carriage return starts the line again, as a progress bar does.
  const last = line.split("\r").findLast(Boolean) ?? "";
  const spans: Span[] = [];
  let style: Omit<Span, "text"> = {};
  let from = 0;
  function add(to: number): void {
    const text = last.slice(from, to).replace(controls, "");
    if (text) spans.push({ ...style, text });
  }
  for (const match of last.matchAll(escapes)) {
    add(match.index);
    from = match.index + match[0].length;
    if (match[2] === "m") style = restyled(style, match[1] ?? "");
  }
  add(last.length);
  return spans;
}

/** Unlike plainText it keeps what a carriage return would overwrite, which a search may have found. */
export function withoutEscapes(text: string): string {
  return text.replace(escapes, "").replace(controls, (control) => (control === "\n" ? control : control === "\r" ? " " : ""));
}

export function plainText(line: string): string {
  return spansOf(line)
    .map((span) => span.text)
    .join("");
}
