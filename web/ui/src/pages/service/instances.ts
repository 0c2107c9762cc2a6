import type { Instance, Schemas } from "../../api/types";
import { conditionTones, type Tone } from "../../kit/Status";
import { useParam } from "../../kit/useParam";
import type { Branch } from "../apps/tree";

export type LiveService = Schemas["ServiceStatus"];
export type LiveBranch = Branch<LiveService>;

/** The instance that the address picks. */
export function usePickedIndex(): number | undefined {
  const [text] = useParam("instance");
  return /^\d+$/.test(text) ? Number(text) : undefined;
}

/** The state in a word, with the verdict of its checks once it has one, or a task's outcome. */
export function stateOf(instance: Instance): string {
  if (instance.State === "finished" && instance.Outcome) return instance.Outcome.Failure ? "failed" : "succeeded";
  return instance.State === "started" ? (instance.Health ?? "started") : instance.State;
}

export function toneOf({ State, Outcome, Condition }: Instance): Tone {
  if (State === "finished") return Outcome?.Failure ? "bad" : "good";
  return State === "paused" ? "idle" : conditionTones[Condition];
}

const statesWithOutput: Instance["State"][] = [
  "starting",
  "started",
  "restarting",
  "pausing",
  "paused",
  "resuming",
  "stopping",
  "fenced",
];

export function hasOutput(instance: Instance): boolean {
  return instance.HostID !== undefined && statesWithOutput.includes(instance.State);
}

/** The names of the hosts that have some of these instances, and do not answer. */
export function silentHosts(services: Pick<LiveService, "Status">[], picked?: number): string[] {
  const unknown = services
    .flatMap((service) => service.Status ?? [])
    .filter((each) => each.State === "unknown" && each.Index === (picked ?? each.Index));
  return [...new Set(unknown.map((each) => each.HostName ?? ""))];
}

/** A lost copy and its successor are one instance. */
export function countSlots(instances: Instance[]): number {
  return new Set(instances.map((each) => each.Index)).size;
}

export function takesCommands(instance: Instance): boolean {
  return instance.State === "started" || instance.State === "paused";
}

export function isTroubled(instance: Instance): boolean {
  return instance.Condition === "failing" || instance.Condition === "waiting";
}

export function describeExit(exit: Schemas["Exit"]): string {
  return exit.OutOfMemory ? `out of memory (code ${exit.Code})` : `code ${exit.Code}`;
}
