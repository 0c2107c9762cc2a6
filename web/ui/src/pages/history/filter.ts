import type { paths } from "../../api/schema";

export type HistoryQuery = NonNullable<paths["/history"]["get"]["parameters"]["query"]>;

const hour = 3_600_000;

/** The ranges on offer, as name, label and length. */
export const ranges: [string, string, number][] = [
  ["15m", "Last 15 minutes", hour / 4],
  ["1h", "Last hour", hour],
  ["24h", "Last day", 24 * hour],
  ["7d", "Last week", 168 * hour],
];

/** The parts of an address that narrow a search to one thing, with their labels. */
export const narrowings = {
  path: "Service",
  service: "Job",
  instance: "Instance",
  host: "Host",
  pool: "Pool",
  user: "User",
  type: "Type",
  file: "File",
};

export type Narrowing = keyof typeof narrowings;

/** Turns the page's address into a search. */
export function queryOf(address: URLSearchParams, mayAudit: boolean, now: number): HistoryQuery {
  const one = (name: string): string | undefined => address.get(name) || undefined;
  const list = (name: string): string[] | undefined => (one(name) ? address.getAll(name) : undefined);
  const kind = (["event", "audit", "log"] as const).find((kind) => kind === one("kind"));
  const length = ranges.find(([name]) => name === one("range"))?.[2];
  const between = (one("range") ?? "between") === "between";
  return {
    kind: kind ? [kind] : mayAudit ? ["event", "audit", "log"] : ["event", "log"],
    text: one("text"),
    level:
      kind === "log"
        ? undefined
        : one("level") === "error"
          ? ["error"]
          : one("level") === "warning"
            ? ["warning", "error"]
            : undefined,
    since: length ? new Date(now - length).toISOString() : between ? one("since") : undefined,
    until: between ? one("until") : undefined,
    path: one("path"),
    index: one("instance") === undefined ? undefined : Number(one("instance")),
    service: list("service"),
    host: list("host"),
    pool: list("pool"),
    type: list("type"),
    file: list("file"),
    actor: one("user"),
  };
}
