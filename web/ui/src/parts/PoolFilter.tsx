import type { ReactNode } from "react";
import { useRead } from "../api/client";

/** Narrows a view to one pool. With only one there is nothing to choose. */
export function PoolFilter({ value, onChange }: { value: string; onChange: (pool: string) => void }): ReactNode {
  const pools = useRead("get", "/overview").data?.Pools ?? [];
  if (pools.length < 2 && value === "") return null;
  return (
    <select aria-label="Pool" value={value} onChange={(event) => onChange(event.target.value)}>
      <option value="">All pools</option>
      {pools.map((pool) => (
        <option key={pool.ID} value={pool.ID}>
          {pool.ID}
        </option>
      ))}
    </select>
  );
}
