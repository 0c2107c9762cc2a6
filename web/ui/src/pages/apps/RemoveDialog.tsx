import { useState, type ReactNode } from "react";
import { navigate } from "wouter/use-browser-location";
import { http, messageOf, useRead } from "../../api/client";
import { bytes, plural } from "../../format";
import { ChangeDialog } from "../../kit/Dialog";
import { Check } from "../../kit/Field";
import { Failure } from "../../kit/States";
import { tallyTotal } from "../../kit/Status";
import { links } from "../../links";
import { sum } from "../../sum";
import { Names, ServiceNames } from "./Names";
import { desired } from "./standing";
import { servicesOf, type Branch } from "./tree";

export function RemoveDialog({ branch }: { branch: Branch }): ReactNode {
  const { ID: id, Name: name, Path: path, ParentServiceID: parent } = branch.service;
  const [withData, setWithData] = useState(false);
  const read = useRead("get", "/volumes");
  // Revisions take the same rights as a removal, which must not be refused only after the stop.
  const rights = useRead("get", "/apps/{id}/revisions", { params: { path: { id } } });
  const services = servicesOf(branch);
  const ids = new Set(services.map((service) => service.ID));
  const volumes = (read.data ?? []).filter(
    ({ AppID, Users }) => AppID === id || (Users?.length && Users.every((user) => ids.has(user.ID))),
  );
  const size = sum(volumes.map((volume) => volume.Size));
  const running = services.some((service) => service.DesiredState !== desired.stop);

  async function run(): Promise<unknown> {
    // The page is left first, or it would ask for a service that is gone.
    if (location.pathname.startsWith(links.service(id))) navigate(parent ? links.service(parent) : links.apps);
    if (running) await http.POST("/services/stop", { body: { Targets: [{ ID: id }], Sync: true } });
    try {
      return await http.DELETE("/services/{id}", { params: { path: { id }, query: { volumes: withData } } });
    } catch (error) {
      throw running ? new Error(`${path} is now stopped, but its removal failed: ${messageOf(error)}`) : error;
    }
  }

  return (
    <ChangeDialog
      title={`Remove ${path}`}
      action={running ? "Stop and remove" : "Remove"}
      danger
      disabled={read.isPending || !rights.data}
      typeToConfirm={withData || running || !parent ? name : undefined}
      done={`Removed ${path}`}
      run={run}
    >
      <p>
        This {running && `stops ${plural(tallyTotal(branch.tally), "instance")} and `}removes {plural(services.length, "service")}
        {!parent && ", with the application’s revisions"}.
      </p>
      <ServiceNames services={services} />
      <Failure error={rights.error ?? read.error} />
      {volumes.length > 0 && (
        <>
          <Check checked={withData} onChange={setWithData}>
            Also delete {plural(volumes.length, "volume")} with {bytes(size)} of data. Otherwise the data is kept.
          </Check>
          <Names
            label="Volumes"
            names={volumes.map((volume) => [`${volume.Name}${volume.Spare ? " (spare copy)" : ""}`, bytes(volume.Size)])}
          />
        </>
      )}
    </ChangeDialog>
  );
}
