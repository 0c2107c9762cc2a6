// Services as trees, with each one's figures summed over all that is below it.
import type { Schemas, ServiceSummary, Tally } from "../../api/types";
import { addTallies } from "../../kit/Status";

type Usage = Schemas["Usage"];

export interface Branch<S extends ServiceSummary = ServiceSummary> {
  service: S;
  children: Branch<S>[];
  tally: Tally;
  used?: Usage;
}

function addUsage(a?: Usage, b?: Usage): Usage | undefined {
  return a && b ? { Millicores: a.Millicores + b.Millicores, Memory: a.Memory + b.Memory } : (a ?? b);
}

/** Takes services in tree order. One whose parent the caller may not see becomes a root. */
export function growTrees<S extends ServiceSummary>(services: S[]): Branch<S>[] {
  const roots: Branch<S>[] = [];
  const branches = new Map<string, Branch<S>>();
  for (const service of services) {
    const branch = { service, children: [], tally: service.Tally, used: service.Used };
    branches.set(service.ID, branch);
    (branches.get(service.ParentServiceID)?.children ?? roots).push(branch);
  }
  for (const branch of [...branches.values()].reverse()) {
    const parent = branches.get(branch.service.ParentServiceID);
    if (!parent) continue;
    parent.tally = addTallies(parent.tally, branch.tally);
    parent.used = addUsage(parent.used, branch.used);
  }
  return roots;
}

/** A branch's service and all below it. */
export function servicesOf<S extends ServiceSummary>(branch: Branch<S>): S[] {
  return [branch.service, ...branch.children.flatMap(servicesOf)];
}

/** The branches from a root down to a service. It is empty if there is no such service. */
export function lineTo<S extends ServiceSummary>(branches: Branch<S>[], id: string): Branch<S>[] {
  for (const branch of branches) {
    if (branch.service.ID === id) return [branch];
    const below = lineTo(branch.children, id);
    if (below.length > 0) return [branch, ...below];
  }
  return [];
}

export interface TreeRow {
  branch: Branch;
  depth: number;
  open: boolean;
}

/** The rows to draw: the services that are wanted, each under its ancestors, less what is folded away. */
export function rowsOf(
  branches: Branch[],
  wanted: (service: ServiceSummary) => boolean,
  isOpen: (branch: Branch) => boolean,
  depth = 0,
): TreeRow[] {
  return branches.flatMap((branch) => {
    const below = rowsOf(branch.children, wanted, isOpen, depth + 1);
    if (below.length === 0 && !wanted(branch.service)) return [];
    const open = isOpen(branch);
    return [{ branch, depth, open }, ...(open ? below : [])];
  });
}
