// The address of every view. Names may hold any character, so nothing else builds one.

type Query = Record<string, string | number | undefined>;

function address(parts: (string | undefined)[], query: Query = {}): string {
  const path = parts.flatMap((part) => (part === undefined ? [] : [encodeURIComponent(part)])).join("/");
  const given = Object.entries(query).flatMap(([name, value]) =>
    value === undefined || value === "" ? [] : [[name, String(value)]],
  );
  return `/${path}${given.length > 0 ? `?${new URLSearchParams(given)}` : ""}`;
}

export type ServiceTab = "charts" | "endpoints" | "configuration" | "revisions" | "logs" | "terminal" | "placement" | "snapshots";

export type JobTab = "output" | "placement";

export interface HistoryFilter extends Query {
  kind?: "event" | "audit" | "log";
  text?: string;
  level?: string;
  pool?: string;
  host?: string;
  path?: string;
  service?: string;
  instance?: number;
}

export const links = {
  overview: "/",
  apps: "/apps",
  pools: "/pools",
  waiting: "/waiting",
  schedules: "/jobs/schedules",
  groups: "/jobs/groups",
  templates: "/templates",
  snapshots: "/snapshots",
  volumes: "/snapshots/volumes",
  stores: "/snapshots/stores",
  backups: "/snapshots/backups",
  access: "/access",
  tokens: "/access/tokens",
  secrets: "/access/secrets",
  signIn: "/sign-in",
  hosts: (query: { pool?: string; q?: string } = {}): string => address(["hosts"], query),
  map: (query: { pool?: string; q?: string } = {}): string => address(["map"], query),
  jobs: (query: { q?: string; state?: "active"; schedule?: string } = {}): string => address(["jobs"], query),
  job: (id: string, tab?: JobTab, instance?: number): string => address(["jobs", id, tab], { instance }),
  deploy: (template?: string): string => address(["deploy"], { template }),
  history: (filter: HistoryFilter = {}): string => address(["history"], filter),
  template: (id: string): string => address(["templates", id]),
  pool: (id: string): string => address(["pools", id]),
  host: (id: string): string => address(["hosts", id]),
  revision: (id: string, revision?: number): string => address(["services", id, "revisions"], { revision }),
  service: (id: string, tab?: ServiceTab, instance?: number): string => address(["services", id, tab], { instance }),
};
