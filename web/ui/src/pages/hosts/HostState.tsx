import type { ReactNode } from "react";
import type { Host, HostState } from "../../api/types";
import { Badge, type Tone } from "../../kit/Status";

type Standing = Pick<Host, "State" | "Cordoned" | "Draining" | "Problems">;

const tones: Record<HostState, Tone> = {
  up: "good",
  silent: "bad",
  restarting: "busy",
  "shut down": "idle",
  gone: "idle",
  removing: "busy",
};

/** The one word that says most about a host. */
export function standingOf(host: Standing): [Tone, string] {
  if (host.State !== "up") return [tones[host.State], host.State];
  if (host.Problems?.length) return ["bad", "unwell"];
  if (host.Draining) return ["busy", "draining"];
  return host.Cordoned ? ["warn", "cordoned"] : ["good", "up"];
}

export function HostBadge({ host }: { host: Standing }): ReactNode {
  const [tone, word] = standingOf(host);
  return <Badge tone={tone}>{word}</Badge>;
}
