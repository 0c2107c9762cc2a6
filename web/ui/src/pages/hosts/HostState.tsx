import type { ReactNode } from "react";
import type { Host, HostState, PlacedHost } from "../../api/types";
import { Badge, type Tone } from "../../kit/Status";

type Standing = Host | PlacedHost;

const tones: Record<HostState, Tone> = {
  up: "good",
  silent: "bad",
  restarting: "busy",
  "shut down": "idle",
  gone: "idle",
  removing: "busy",
  unregistered: "warn",
};

/** The one word that says most about a host. */
export function standingOf(host: Standing): [Tone, string] {
  if (host.State !== "up") return [tones[host.State], host.State];
  if (host.Problems?.length) return ["bad", "unwell"];
  if ("Draining" in host && host.Draining) return host.Instances || host.Volumes ? ["busy", "draining"] : ["warn", "drained"];
  return host.Cordoned ? ["warn", "cordoned"] : ["good", "up"];
}

export function HostBadge({ host }: { host: Standing }): ReactNode {
  const [tone, word] = standingOf(host);
  return <Badge tone={tone}>{word}</Badge>;
}
