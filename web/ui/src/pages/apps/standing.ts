import type { ServiceSummary } from "../../api/types";
import { tallyTotal, type Tone } from "../../kit/Status";
import { servicesOf, type Branch } from "./tree";

export const desired = { stop: 0, run: 1, pause: 2 } as const;

export interface Standing {
  label: string;
  tone: Tone;
}

/** Whether it has, or would have, instances of its own. */
function runsInstances(service: ServiceSummary): boolean {
  return service.Instances > 0 || service.EveryHost === true || service.Workers !== undefined || tallyTotal(service.Tally) > 0;
}

/** The application of a pool's jobs that name no other. */
export function holdsOnlyJobs(service: ServiceSummary): boolean {
  return service.Path === `jobs/${service.Name}` && !runsInstances(service) && !service.ImageID;
}

export function onlyGroups(branch: Branch): boolean {
  return (branch.children.length > 0 && !runsInstances(branch.service)) || holdsOnlyJobs(branch.service);
}

export function isUnwell(service: ServiceSummary): boolean {
  return Boolean(service.Tally.Failing || service.Tally.Waiting || service.HeldBack);
}

export function isEmergencyStopped(service: ServiceSummary): boolean {
  return service.CurrentState.startsWith("emergency");
}

/** Its commands run, but some have yet to be found healthy. */
function awaitsChecks({ CurrentState, Tally, Instances }: ServiceSummary): boolean {
  return CurrentState === "started" && Boolean(Tally.Changing) && (Tally.Healthy ?? 0) < Math.max(Instances, 1);
}

/** A worker group that may run, and has no workers as no job needs any. */
function isIdle(service: ServiceSummary): boolean {
  return (
    service.Workers !== undefined && service.DesiredState === desired.run && service.Instances + tallyTotal(service.Tally) === 0
  );
}

const passingStates = ["updating", "restarting", "stopping", "pausing", "starting"];

/** A service and all below it in a word or two: the worst that holds for any of them. */
export function standingOf(branch: Branch): Standing {
  const all = servicesOf(branch);
  const services = all.some(runsInstances) ? all.filter(runsInstances) : [branch.service];
  const states = new Set(services.filter((service) => !isIdle(service)).map((service) => service.CurrentState));
  const passing = passingStates.find((state) => states.has(state));
  if (all.some(isEmergencyStopped)) return { label: "emergency stop", tone: "bad" };
  if (branch.tally.Failing) return { label: branch.tally.Healthy ? "degraded" : "failing", tone: "bad" };
  if (all.some((service) => service.HeldBack)) return { label: "held back", tone: "warn" };
  if (passing) return { label: passing, tone: "busy" };
  if (branch.tally.Waiting || states.has("pending_start")) return { label: "waiting", tone: "warn" };
  if (states.has("unknown")) return { label: "unknown", tone: "warn" };
  if (services.some(awaitsChecks)) return { label: "starting", tone: "busy" };
  if (all.every(holdsOnlyJobs)) return { label: "for jobs", tone: "idle" };
  if (services.every(isIdle)) return { label: "idle", tone: "idle" };
  if (!states.has("started")) return { label: states.has("paused") ? "paused" : "stopped", tone: "idle" };
  // One that is launched by hand is not missed.
  const missed = services.some(
    (service) => service.CurrentState !== "started" && service.Launch !== "manual" && !isIdle(service),
  );
  return missed ? { label: "partly running", tone: "idle" } : { label: "running", tone: "good" };
}
