import { useState, type ReactNode } from "react";
import { navigate } from "wouter/use-browser-location";
import { http, reply, useRead } from "../../api/client";
import type { Resources, ServiceSummary } from "../../api/types";
import { count, plural } from "../../format";
import { ChangeDialog } from "../../kit/Dialog";
import { Field } from "../../kit/Field";
import { Failure } from "../../kit/States";
import { resources } from "../../kit/Status";
import { once } from "../../kit/useChange";
import { links } from "../../links";
import { desired } from "./standing";

/** "0.5 cores and 64 MiB", or nothing if nothing is asked for. */
export function describeRequest({ Millicores = 0, Memory = 0 }: Resources, times = 1): string {
  return [
    Millicores > 0 && resources.Millicores.withUnit(Millicores * times),
    Memory > 0 && resources.Memory.withUnit(Memory * times),
  ]
    .filter(Boolean)
    .join(" and ");
}

function consequenceOf(service: ServiceSummary, instances: number): string {
  const more = instances - service.Instances;
  if (more === 0) return `It has ${plural(instances, "instance")} now.`;
  if (service.DesiredState === desired.stop) return "It is stopped, so the new count holds from its next start.";
  const request = describeRequest(service.Request, Math.abs(more));
  return more > 0
    ? `This starts ${plural(more, "more instance")}${request && `, and commits ${request}`}.`
    : `This stops ${plural(-more, "instance")}${request && `, and frees ${request}`}.`;
}

export function ScaleDialog({ service }: { service: ServiceSummary }): ReactNode {
  const params = { path: { id: service.ID } };
  const read = useRead("get", "/services/{id}", { params }, once);
  const [typed, setTyped] = useState(String(service.Instances));
  const { Min: least = 0, Max: most = 0 } = read.data?.InstanceLimits ?? {};
  const instances = Number(typed);
  const valid = /^\d+$/.test(typed) && instances >= least && (most === 0 || instances <= most);
  const range =
    most === 0 ? `${count(least)} or more` : most === least ? `only ${count(most)}` : `from ${count(least)} to ${count(most)}`;
  return (
    <ChangeDialog
      title={`Scale ${service.Path}`}
      action="Scale"
      danger={valid && instances === 0}
      disabled={!valid || instances === service.Instances}
      done={`Scaled ${service.Path} to ${count(instances)}`}
      run={() => http.PATCH("/services/{id}", { params, body: { Instances: instances } })}
    >
      <Field label="Instances" hint={`Its limits allow ${range}.`}>
        <input
          type="number"
          required
          min={least}
          max={most || undefined}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
        />
      </Field>
      <p aria-live="polite">
        {valid
          ? consequenceOf(service, instances)
          : "Give a whole number within the limits, or change InstanceLimits in its configuration."}
      </p>
      <Failure error={read.error} />
    </ChangeDialog>
  );
}

export function CloneDialog({ service }: { service: ServiceSummary }): ReactNode {
  const [suffix, setSuffix] = useState("-copy");
  async function run(): Promise<unknown> {
    const result = await reply(
      http.POST("/services/{id}/clone", { params: { path: { id: service.ID } }, body: { Suffix: suffix } }),
    );
    if (result.IDs?.[0]) navigate(links.service(result.IDs[0]));
    return result;
  }
  return (
    <ChangeDialog
      title={`Clone ${service.Path}`}
      action="Clone"
      disabled={suffix === ""}
      done={`Made ${service.Path}${suffix}, which is stopped`}
      run={run}
    >
      <p>The copy is made beside the original, stopped, and without its data or any service below it.</p>
      <Field
        label="Suffix"
        hint={
          <span className="wrap">
            It is added to the exports, the volumes and the name: {service.Name}
            {suffix}
          </span>
        }
      >
        <input value={suffix} onChange={(event) => setSuffix(event.target.value)} autoCapitalize="off" spellCheck={false} />
      </Field>
    </ChangeDialog>
  );
}
