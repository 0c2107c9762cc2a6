import { useState, type ReactNode } from "react";
import { navigate } from "wouter/use-browser-location";
import { http, useRead } from "../../api/client";
import type { Pool, Schemas } from "../../api/types";
import { capitalized } from "../../format";
import { ChangeDialog } from "../../kit/Dialog";
import { Check, Field } from "../../kit/Field";
import { links } from "../../links";
import { quotaOf, quotaParts, typedQuota } from "./quota";

type QueueOrder = Schemas["QueueOrder"];

export const queueOrders: Record<QueueOrder, string> = { largest: "largest first", oldest: "oldest first" };

function Amount(props: { label: string; hint: string; value: string; onChange: (value: string) => void }): ReactNode {
  return (
    <Field label={props.label} hint={props.hint}>
      <input
        type="number"
        min="0"
        step="any"
        required
        value={props.value}
        onChange={(event) => props.onChange(event.target.value)}
      />
    </Field>
  );
}

/** Adds a pool, or changes the one that it is given. */
export function PoolDialog({ pool }: { pool?: Pool }): ReactNode {
  const strategies = useRead("get", "/strategies").data ?? [];
  const [id, setID] = useState(pool?.ID ?? "");
  const [description, setDescription] = useState(pool?.Description ?? "");
  const [strategy, setStrategy] = useState(pool?.Strategy ?? "balance");
  const [queueOrder, setQueueOrder] = useState<QueueOrder>(pool?.QueueOrder ?? "largest");
  const [memoryRatio, setMemoryRatio] = useState(String(pool?.MemoryRatio ?? 1));
  const [cpuRatio, setCPURatio] = useState(String(pool?.CPURatio ?? 0));
  const [patience, setPatience] = useState(String((pool?.ConnectionTimeout ?? 0) / 1000));
  const [preemption, setPreemption] = useState(pool?.Preemption ?? false);
  const [quota, setQuota] = useState(typedQuota(pool?.AppQuota));
  // Only what was ticked is sent, so that a save cannot grant again what another admin has withdrawn meanwhile.
  const [changed, setChanged] = useState<Schemas["PermissionChange"]>({});
  const permissions = { ...pool?.Permissions, ...changed };
  const settings = {
    Description: description,
    Strategy: strategy,
    QueueOrder: queueOrder,
    MemoryRatio: Number(memoryRatio),
    CPURatio: Number(cpuRatio),
    ConnectionTimeout: Math.round(Number(patience) * 1000),
    Preemption: preemption,
    AppQuota: quotaOf(quota),
    Permissions: changed,
  };
  const run = (): Promise<unknown> =>
    pool
      ? http.PATCH("/pools/{id}", { params: { path: { id } }, body: settings })
      : http.POST("/pools", { body: { ID: id, ...settings } });
  return (
    <ChangeDialog
      title={pool ? `Settings of ${pool.ID}` : "Add a pool"}
      action={pool ? "Save" : "Add"}
      wide
      run={run}
      done={`${pool ? "Saved" : "Added"} the pool ${id}`}
      then={() => pool ?? navigate(links.pool(id))}
    >
      <div className="fields">
        {!pool && (
          <Field label="Name">
            <input value={id} onChange={(event) => setID(event.target.value)} required />
          </Field>
        )}
        <Field label="Description">
          <input value={description} onChange={(event) => setDescription(event.target.value)} />
        </Field>
      </div>
      <div className="fields">
        <Field label="Strategy" hint={capitalized(strategies.find(({ Name }) => Name === strategy)?.Summary ?? "")}>
          <select value={strategy} onChange={(event) => setStrategy(event.target.value)}>
            {[...new Set([...strategies.map(({ Name }) => Name), strategy])].map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        </Field>
        <Field label="Queue order" hint="Among the services that wait with the same priority.">
          <select value={queueOrder} onChange={(event) => setQueueOrder(event.target.value as QueueOrder)}>
            {Object.entries(queueOrders).map(([order, words]) => (
              <option key={order} value={order}>
                {words}
              </option>
            ))}
          </select>
        </Field>
      </div>
      <div className="fields">
        <Amount
          label="Memory ratio"
          hint="The requests on a host may add up to this many times its memory."
          value={memoryRatio}
          onChange={setMemoryRatio}
        />
        <Amount
          label="CPU ratio"
          hint="The same for cores. With 0, a host with free cores is only preferred."
          value={cpuRatio}
          onChange={setCPURatio}
        />
        <Amount
          label="Connection timeout, in seconds"
          hint="How long a silent host keeps its instances before they are replaced."
          value={patience}
          onChange={setPatience}
        />
      </div>
      <h3>The most that one application may request</h3>
      <div className="fields narrow">
        {quotaParts.map(({ key, label, unit }) => (
          <Field key={key} label={label}>
            <input
              type="number"
              min="0"
              step={unit === 1 ? 1 : "any"}
              placeholder="no bound"
              value={quota[key]}
              onChange={(event) => setQuota({ ...quota, [key]: event.target.value })}
            />
          </Field>
        ))}
      </div>
      <Check checked={preemption} onChange={setPreemption}>
        Preemption: a service that waits may stop instances of lower priority, if it then fits.
      </Check>
      <h3>What operators may run. Each lets them take over the hosts</h3>
      <Check checked={permissions.Privileged ?? false} onChange={(on) => setChanged({ ...changed, Privileged: on })}>
        Privileged containers
      </Check>
      <Check checked={permissions.Processes ?? false} onChange={(on) => setChanged({ ...changed, Processes: on })}>
        Services with no image, as processes on the hosts
      </Check>
      <h3>What its containers may do</h3>
      <Check checked={permissions.Admin ?? false} onChange={(on) => setChanged({ ...changed, Admin: on })}>
        Admin: use the API on localhost, as operators of all such pools
      </Check>
    </ChangeDialog>
  );
}
