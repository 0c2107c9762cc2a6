import type { Host } from "../../api/types";

export function labelsOf(host: Pick<Host, "Labels">): string[] {
  return Object.entries(host.Labels ?? {}).map(([key, value]) => `${key}=${value}`);
}

/** The change that gives a host exactly the labels that were typed, as KEY=VALUE with spaces or lines between. */
export function labelChange(host: Pick<Host, "Labels">, typed: string): Record<string, string | null> {
  const change = new Map<string, string | null>(Object.keys(host.Labels ?? {}).map((key) => [key, null]));
  for (const label of typed.split(/\s+/).filter(Boolean)) {
    const at = label.indexOf("=");
    if (at < 1) throw new Error(`the label "${label}" must be KEY=VALUE`);
    change.set(label.slice(0, at), label.slice(at + 1));
  }
  return Object.fromEntries(change);
}
