import { useState, type ReactNode } from "react";
import { http } from "../../api/client";
import type { ServiceSummary } from "../../api/types";
import { plural } from "../../format";
import { ChangeDialog } from "../../kit/Dialog";
import { Check } from "../../kit/Field";
import { Notice } from "../../kit/States";
import { tallyTotal } from "../../kit/Status";
import { ServiceNames } from "./Names";
import { isEmergencyStopped } from "./standing";
import { servicesOf, type Branch } from "./tree";

const targets = (branch: Branch): { ID: string }[] => [{ ID: branch.service.ID }];
const instancesOf = (branch: Branch): string => plural(tallyTotal(branch.tally), "instance");

function Touched({ branch }: { branch: Branch }): ReactNode {
  return (
    branch.children.length > 0 && (
      <ServiceNames services={servicesOf(branch).filter((service) => tallyTotal(service.Tally) > 0)} />
    )
  );
}

export function StopDialog({ branch }: { branch: Branch }): ReactNode {
  const path = branch.service.Path;
  return (
    <ChangeDialog
      title={`Stop ${path}`}
      action="Stop"
      danger
      done={`Stopping ${path}`}
      run={() => http.POST("/services/stop", { body: { Targets: targets(branch) } })}
    >
      <p>This stops {instancesOf(branch)}. Data in volumes is kept.</p>
      <Touched branch={branch} />
    </ChangeDialog>
  );
}

export function PauseDialog({ branch }: { branch: Branch }): ReactNode {
  const path = branch.service.Path;
  return (
    <ChangeDialog
      title={`Pause ${path}`}
      action="Pause"
      done={`Pausing ${path}`}
      run={() => http.POST("/services/pause", { body: { Targets: targets(branch) } })}
    >
      <p>
        This pauses {instancesOf(branch)} until you resume. A paused instance has run its service’s <code>Snapshot.Pause</code>{" "}
        command, and keeps its place on its host.
      </p>
      <Touched branch={branch} />
    </ChangeDialog>
  );
}

export function RestartDialog({ branch }: { branch: Branch }): ReactNode {
  const [rebalance, setRebalance] = useState(false);
  const path = branch.service.Path;
  const run = (): Promise<unknown> =>
    http.POST("/services/restart", { body: { Targets: targets(branch), Rebalance: rebalance } });
  return (
    <ChangeDialog title={`Restart ${path}`} action="Restart" done={`Restarting ${path}`} run={run}>
      <p>This restarts {instancesOf(branch)} with the configuration that is stored now.</p>
      <Touched branch={branch} />
      <Check checked={rebalance} onChange={setRebalance}>
        Choose each instance’s host afresh
      </Check>
    </ChangeDialog>
  );
}

export function RestartInstanceDialog({
  service,
  index,
  host,
}: {
  service: ServiceSummary;
  index: number;
  host?: string;
}): ReactNode {
  const name = `${service.Path}/${index}`;
  const run = (): Promise<unknown> => http.POST("/services/restart", { body: { Targets: [{ ID: service.ID, Index: index }] } });
  return (
    <ChangeDialog title={`Restart ${name}`} action="Restart" done={`Restarting ${name}`} run={run}>
      <p>This restarts the one instance on {host} with the configuration that is stored now.</p>
    </ChangeDialog>
  );
}

export function ClearEmergencyDialog({ branch }: { branch: Branch }): ReactNode {
  const [force, setForce] = useState(false);
  const { ID: id, Path: path } = branch.service;
  const stopped = servicesOf(branch).filter(isEmergencyStopped);
  const run = (): Promise<unknown> =>
    http.POST("/services/{id}/clear-emergency", { params: { path: { id } }, body: { Force: force } });
  return (
    <ChangeDialog
      title={`Clear the emergency stop of ${path}`}
      action="Clear"
      danger={force}
      done={`${path} may run again`}
      run={run}
    >
      {stopped[0]?.HeldBack && <Notice tone="warn">{stopped[0].HeldBack}</Notice>}
      <p>This lets {plural(stopped.length, "service")} run again. Make room on the disk first.</p>
      <ServiceNames services={stopped} />
      <Check checked={force} onChange={setForce}>
        Clear it even if the disk is still filling
      </Check>
    </ChangeDialog>
  );
}
