import { QueryClient, useQueryClient, type Query } from "@tanstack/react-query";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { useEffect, useState } from "react";
import { ApiError, openStream } from "./client";
import type { Changes, Topic } from "./types";

/** Measured use and the history change without an event. */
const pollMillis = 10_000;
/** The master sends a heartbeat every 5 s. */
const silenceMillis = 12_000;
const retryMillis = 1_500;

/** Each refusal goes into the audit record, so an open page must not keep asking. */
function isForbidden({ state }: Query): boolean {
  return state.error instanceof ApiError && state.error.kind === "forbidden";
}

export function newCache(): QueryClient {
  return new QueryClient({
    defaultOptions: {
      queries: {
        refetchInterval: (query) => !isForbidden(query) && pollMillis,
        refetchOnWindowFocus: (query) => !isForbidden(query),
        networkMode: "always",
        retry: (failures, error) => failures < 1 && error instanceof ApiError && error.kind === "unavailable",
      },
      mutations: { networkMode: "always" },
    },
  });
}

const narrowTopics: Record<string, Topic[]> = {
  users: ["access"],
  tokens: ["access"],
  me: ["access"],
  snapshots: ["data"],
  operations: ["data"],
  templates: ["apps"],
  jobs: ["jobs", "hosts", "apps"],
  schedules: ["jobs", "apps"],
  "worker-groups": ["jobs", "hosts", "apps"],
};

export function isOutdated(query: Query, topics: Topic[]): boolean {
  const route = query.queryKey[1];
  if (isForbidden(query)) return topics.includes("access");
  if (typeof route !== "string" || route.endsWith("/usage")) return false;
  return narrowTopics[route.split("/")[1] ?? ""]?.some((topic) => topics.includes(topic)) ?? true;
}

/** Returns a function that has the reads of some topics made again. One that is under way finishes first, however busy the cluster. */
function refresher(cache: QueryClient): (topics: Topic[]) => void {
  const due = new Set<Topic>();
  let running = false;
  async function drain(): Promise<void> {
    running = true;
    while (due.size > 0) {
      const topics = [...due];
      due.clear();
      // A query that has `meta.once` is a draft or a preview, which must not change under the user.
      await cache.invalidateQueries({ predicate: (query) => !query.meta?.["once"] && isOutdated(query, topics) });
    }
    running = false;
  }
  return (topics) => {
    topics.forEach((topic) => due.add(topic));
    if (!running) void drain();
  };
}

async function listen(signal: AbortSignal, hear: (changes: Changes) => void): Promise<void> {
  const silence = new AbortController();
  const watch = (): number => window.setTimeout(() => silence.abort(), silenceMillis);
  let timer = watch();
  try {
    const text = await openStream("/changes", AbortSignal.any([signal, silence.signal]));
    const events = text.pipeThrough(new EventSourceParserStream()).getReader();
    for (let next = await events.read(); !next.done; next = await events.read()) {
      clearTimeout(timer);
      timer = watch();
      hear(JSON.parse(next.value.data) as Changes);
    }
  } finally {
    clearTimeout(timer);
  }
}

export type Connection = { state: "connecting" | "live" } | { state: "stale"; reason: string } | { state: "lost"; since: Date };

/** Follows the master's changes, and keeps every read on the page current. */
export function useLiveConnection(): Connection {
  const cache = useQueryClient();
  const [connection, setConnection] = useState<Connection>({ state: "connecting" });
  useEffect(() => {
    const stop = new AbortController();
    const refresh = refresher(cache);
    let heard = new Date();
    function hear(changes: Changes): void {
      heard = new Date();
      const reason = changes.Stale;
      setConnection((last) => (reason ? { state: "stale", reason } : last.state === "live" ? last : { state: "live" }));
      refresh(changes.Topics ?? []);
    }
    void (async () => {
      while (!stop.signal.aborted) {
        await listen(stop.signal, hear).catch(() => undefined); // the banner says so
        if (stop.signal.aborted) return;
        setConnection({ state: "lost", since: heard });
        await new Promise((resolve) => setTimeout(resolve, retryMillis));
      }
    })();
    return () => stop.abort();
  }, [cache]);
  return connection;
}
