import { useState, type ReactNode } from "react";
import { navigate } from "wouter/use-browser-location";
import { http } from "../../api/client";
import type { Pool } from "../../api/types";
import { ChangeDialog } from "../../kit/Dialog";
import { Field } from "../../kit/Field";
import { links } from "../../links";

const strategies: Record<string, string> = {
  balance: "Spreads instances, so that hosts are evenly loaded.",
  pack: "Fills one host before the next, so that large instances find room.",
  none: "Takes the first host that fits.",
};

/** Adds a pool, or changes the one that it is given. */
export function PoolDialog({ pool }: { pool?: Pool }): ReactNode {
  const [id, setID] = useState(pool?.ID ?? "");
  const [description, setDescription] = useState(pool?.Description ?? "");
  const [strategy, setStrategy] = useState(pool?.Strategy ?? "balance");
  const [memoryRatio, setMemoryRatio] = useState(String(pool?.MemoryRatio ?? 1));
  const [cpuRatio, setCPURatio] = useState(String(pool?.CPURatio ?? 0));
  const [patience, setPatience] = useState(String((pool?.ConnectionTimeout ?? 0) / 1000));
  const settings = {
    Description: description,
    Strategy: strategy,
    MemoryRatio: Number(memoryRatio),
    CPURatio: Number(cpuRatio),
    ConnectionTimeout: Math.round(Number(patience) * 1000),
  };
  const run = (): Promise<unknown> =>
    pool
      ? http.PATCH("/pools/{id}", { params: { path: { id } }, body: settings })
      : http.POST("/pools", { body: { ID: id, ...settings } });
  return (
    <ChangeDialog
      title={pool ? `Settings of ${pool.ID}` : "Add a pool"}
      action={pool ? "Save" : "Add"}
      run={run}
      done={`${pool ? "Saved" : "Added"} the pool ${id}`}
      then={() => pool ?? navigate(links.pool(id))}
    >
      {!pool && (
        <Field label="Name">
          <input value={id} onChange={(event) => setID(event.target.value)} required />
        </Field>
      )}
      <Field label="Description">
        <input value={description} onChange={(event) => setDescription(event.target.value)} />
      </Field>
      <Field label="Strategy" hint={strategies[strategy]}>
        <select value={strategy} onChange={(event) => setStrategy(event.target.value)}>
          {[...new Set([...Object.keys(strategies), strategy])].map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </Field>
      <Field label="Memory ratio" hint="The requests on a host may add up to this many times its memory.">
        <input
          type="number"
          min="0"
          step="any"
          required
          value={memoryRatio}
          onChange={(event) => setMemoryRatio(event.target.value)}
        />
      </Field>
      <Field label="CPU ratio" hint="The same for cores. With 0, a host with free cores is only preferred.">
        <input type="number" min="0" step="any" required value={cpuRatio} onChange={(event) => setCPURatio(event.target.value)} />
      </Field>
      <Field label="Connection timeout, in seconds" hint="How long a silent host keeps its instances before they are replaced.">
        <input type="number" min="0" step="any" required value={patience} onChange={(event) => setPatience(event.target.value)} />
      </Field>
    </ChangeDialog>
  );
}
