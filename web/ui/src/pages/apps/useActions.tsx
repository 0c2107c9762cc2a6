import { Camera, Copy, Pause, Play, RotateCw, Scaling, ShieldCheck, Square, Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { http } from "../../api/client";
import { useMay } from "../../api/rights";
import { useDialog } from "../../kit/Dialog";
import type { MenuItem } from "../../kit/Menu";
import { useChange } from "../../kit/useChange";
import { SnapshotDialog } from "../snapshots/SnapshotDialog";
import { CloneDialog, ScaleDialog } from "./ChangeDialogs";
import { ClearEmergencyDialog, PauseDialog, RestartDialog, StopDialog } from "./ControlDialogs";
import { RemoveDialog } from "./RemoveDialog";
import { desired, holdsOnlyJobs, isEmergencyStopped, onlyGroups } from "./standing";
import { servicesOf, type Branch } from "./tree";

type ActionName = "clear" | "start" | "restart" | "stop" | "scale" | "pause" | "snapshot" | "clone" | "remove";

/** Returns a function that gives what the user may do to a service as it stands. */
export function useActions(): (branch: Branch) => Partial<Record<ActionName, MenuItem | false>> {
  const open = useDialog();
  const change = useChange();
  const mayChange = useMay("operator");
  const asks = (dialog: ReactNode) => (): void => open(dialog);
  return (branch) => {
    if (!mayChange) return {};
    const { service } = branch;
    const all = servicesOf(branch);
    const some = (state: number): boolean => all.some((each) => each.DesiredState === state);
    const startable = all.some(
      (each) =>
        each.DesiredState === desired.stop &&
        !holdsOnlyJobs(each) &&
        !isEmergencyStopped(each) &&
        (each === service || each.Launch !== "manual"),
    );
    const verb = startable ? "Start" : "Resume";
    const start = (): void =>
      change.mutate({
        run: () => http.POST("/services/start", { body: { Targets: [{ ID: service.ID }] } }),
        done: `${startable ? "Starting" : "Resuming"} ${service.Path}`,
      });
    return {
      clear: all.some(isEmergencyStopped) && {
        label: "Clear emergency stop",
        icon: ShieldCheck,
        run: asks(<ClearEmergencyDialog branch={branch} />),
      },
      start: (startable || some(desired.pause)) && { label: verb, icon: Play, run: start },
      restart: some(desired.run) && { label: "Restart", icon: RotateCw, run: asks(<RestartDialog branch={branch} />) },
      stop: (some(desired.run) || some(desired.pause)) && {
        label: "Stop",
        icon: Square,
        run: asks(<StopDialog branch={branch} />),
      },
      scale: !onlyGroups(branch) &&
        !service.EveryHost &&
        !service.Workers && { label: "Scale", icon: Scaling, run: asks(<ScaleDialog service={service} />) },
      pause: some(desired.run) && { label: "Pause", icon: Pause, run: asks(<PauseDialog branch={branch} />) },
      snapshot: !service.ParentServiceID && {
        label: "Take snapshot",
        icon: Camera,
        run: asks(<SnapshotDialog appID={service.ID} name={service.Path} />),
      },
      clone: !onlyGroups(branch) && { label: "Clone", icon: Copy, run: asks(<CloneDialog service={service} />) },
      remove: { label: "Remove", icon: Trash2, danger: true, run: asks(<RemoveDialog branch={branch} />) },
    };
  };
}
