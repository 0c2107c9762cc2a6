import type { ReactNode } from "react";
import { useRead } from "../../api/client";
import { roles, useCaller } from "../../api/rights";
import type { Role } from "../../api/types";
import { Check, Field } from "../../kit/Field";
import { Tag } from "../../kit/Status";

export interface Rights {
  Role: Role;
  Pools?: string[];
}

const meanings: Record<Role, string> = {
  viewer: "Sees the cluster and its logs, and changes nothing.",
  operator: "Also deploys, edits, scales, drains, rolls back and opens terminals.",
  admin: "Also manages pools, hosts, users and backups.",
};

export function PoolTags({ rights }: { rights: Rights }): ReactNode {
  return rights.Pools?.length ? (
    <span className="row">
      {rights.Pools.map((pool) => (
        <Tag key={pool}>{pool}</Tag>
      ))}
    </span>
  ) : (
    <span className="muted">all</span>
  );
}

/** Offers no more than the caller has. */
export function RightsInput({ rights, onChange }: { rights: Rights; onChange: (rights: Rights) => void }): ReactNode {
  const caller = useCaller();
  const chosen = rights.Pools ?? [];
  const pools = [...new Set([...(useRead("get", "/overview").data?.Pools ?? []).map((pool) => pool.ID), ...chosen])];
  return (
    <>
      <Field label="Role" hint={meanings[rights.Role]}>
        <select
          value={rights.Role}
          onChange={(event) => onChange({ ...rights, Role: roles.find((role) => role === event.target.value) ?? "viewer" })}
        >
          {roles.slice(0, roles.indexOf(caller.Role) + 1).map((role) => (
            <option key={role}>{role}</option>
          ))}
        </select>
      </Field>
      <div className="field" role="group" aria-label="Pools">
        <strong className="small">Only in these pools</strong>
        {pools.map((pool) => (
          <Check
            key={pool}
            checked={chosen.includes(pool)}
            onChange={(checked) =>
              onChange({ ...rights, Pools: checked ? [...chosen, pool] : chosen.filter((other) => other !== pool) })
            }
          >
            {pool}
          </Check>
        ))}
        {!caller.Pools && <p className="muted small">With none chosen, the role holds in the whole cluster.</p>}
      </div>
    </>
  );
}
