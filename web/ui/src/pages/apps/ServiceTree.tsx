import { ChevronDown, ChevronRight } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { useMay } from "../../api/rights";
import type { ServiceSummary } from "../../api/types";
import { bytes, cores } from "../../format";
import { Button } from "../../kit/Button";
import { Menu } from "../../kit/Menu";
import { Badge, TallyBar, tallyTotal } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Absent } from "../../kit/Text";
import { links } from "../../links";
import { standingOf } from "./standing";
import { rowsOf, servicesOf, type Branch, type TreeRow } from "./tree";
import { useActions } from "./useActions";
import "./apps.css";

/** With more services than this, applications start out folded so that all of them are in sight. */
const mostUnfolded = 50;

export function StandingBadge({ branch }: { branch: Branch }): ReactNode {
  const { label, tone } = standingOf(branch);
  return <Badge tone={tone}>{label}</Badge>;
}

function Name({ row: { branch, depth, open }, onFold }: { row: TreeRow; onFold?: () => void }): ReactNode {
  const { service } = branch;
  return (
    <div className="branch" style={{ paddingLeft: Math.min(depth, 8) * 22 }}>
      {branch.children.length > 0 && (
        <Button
          kind="quiet"
          small
          icon={open ? ChevronDown : ChevronRight}
          title={`${open ? "Fold" : "Unfold"} ${service.Path}`}
          aria-expanded={open}
          disabled={!onFold}
          onClick={onFold}
        />
      )}
      <Link href={links.service(service.ID)} className="wrap" title={service.Path}>
        {!service.ParentServiceID && <span className="muted">{service.DeploymentID} / </span>}
        {service.Name}
      </Link>
    </div>
  );
}

interface TreeProps {
  trees: Branch[];
  /** Narrows the tree, and unfolds all that is left. */
  filter?: (service: ServiceSummary) => boolean;
  empty?: ReactNode;
}

export function ServiceTree({ trees, filter, empty }: TreeProps): ReactNode {
  const [chosen, setChosen] = useState<Record<string, boolean>>({});
  const [crowded] = useState(() => trees.length > 1 && trees.flatMap(servicesOf).length > mostUnfolded);
  const actionsOf = useActions();
  const mayChange = useMay("operator");
  const rows = rowsOf(trees, filter ?? (() => true), ({ service }) => filter !== undefined || (chosen[service.ID] ?? !crowded));
  const fold = (row: TreeRow): void => setChosen({ ...chosen, [row.branch.service.ID]: !row.open });
  return (
    <div className="tree">
      <Table
        label="Services"
        rows={rows}
        rowKey={(row) => row.branch.service.ID}
        empty={empty}
        columns={[
          { title: "Service", cell: (row) => <Name row={row} onFold={filter ? undefined : () => fold(row)} /> },
          { title: "State", width: "150px", cell: (row) => <StandingBadge branch={row.branch} /> },
          {
            title: "Healthy",
            width: "20%",
            cell: ({ branch }) => (tallyTotal(branch.tally) > 0 ? <TallyBar tally={branch.tally} /> : <Absent />),
          },
          {
            title: "Cores",
            width: "80px",
            align: "right",
            cell: ({ branch }) => (branch.used ? cores(branch.used.Millicores) : <Absent />),
          },
          {
            title: "Memory",
            width: "110px",
            align: "right",
            cell: ({ branch }) => (branch.used ? bytes(branch.used.Memory) : <Absent />),
          },
          {
            title: "Pool",
            width: "12%",
            cell: ({ branch: { service } }) => (
              <Link href={links.pool(service.PoolID)} className="muted wrap">
                {service.PoolID}
              </Link>
            ),
          },
          mayChange && {
            title: "",
            cell: ({ branch }) => (
              <Menu small label={`Actions for ${branch.service.Path}`} items={Object.values(actionsOf(branch))} />
            ),
          },
        ]}
      />
    </div>
  );
}
