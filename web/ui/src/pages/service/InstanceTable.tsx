import { Check, CircleDashed, Layers, RotateCw, ScrollText, SquareTerminal, X } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { useMay } from "../../api/rights";
import type { Instance } from "../../api/types";
import { bytes, cores, count, matches } from "../../format";
import { Button } from "../../kit/Button";
import { useDialog } from "../../kit/Dialog";
import { SearchBox } from "../../kit/Field";
import { Card } from "../../kit/Page";
import { Empty } from "../../kit/States";
import { Badge, StateWithReason, Tag } from "../../kit/Status";
import { Table } from "../../kit/Table";
import { Absent, Ago } from "../../kit/Text";
import { useParam } from "../../kit/useParam";
import { links } from "../../links";
import { describeGrant } from "../../parts/gpus";
import { RestartInstanceDialog } from "../apps/ControlDialogs";
import { desired } from "../apps/standing";
import {
  describeExit,
  hasOutput,
  isTroubled,
  stateOf,
  takesCommands,
  toneOf,
  usePickedIndex,
  type LiveService,
} from "./instances";

/** Beyond this many, the table gets a filter and what is unwell comes first. */
const fewInstances = 10;

const checkLooks = { passed: ["good", Check], failed: ["bad", X], timeout: ["bad", X], unknown: ["idle", CircleDashed] } as const;

function Checks({ instance }: { instance: Instance }): ReactNode {
  const checks = Object.entries(instance.Checks ?? {});
  if (checks.length === 0) return <Absent />;
  return (
    <span className="checks small">
      {checks.map(([name, status]) => {
        const [tone, Icon] = checkLooks[status];
        return (
          <span key={name} className="wrap" data-tone={tone} title={status}>
            <Icon className="toned" aria-label={status} />
            {name}
          </span>
        );
      })}
    </span>
  );
}

function State({ instance }: { instance: Instance }): ReactNode {
  return (
    <StateWithReason reason={instance.Message}>
      <Badge tone={toneOf(instance)}>{stateOf(instance)}</Badge>
      {!instance.InSync && (
        <span title="It gets the stored configuration when it restarts">
          <Tag>old configuration</Tag>
        </span>
      )}
    </StateWithReason>
  );
}

function RowActions({ service, instance }: { service: LiveService; instance: Instance }): ReactNode {
  const open = useDialog();
  const mayChange = useMay("operator");
  const { Index: index } = instance;
  const restart = (): void => open(<RestartInstanceDialog service={service} index={index} host={instance.HostName} />);
  if (!instance.HostID) return null;
  return (
    <span className="row instance-actions">
      <Button
        kind="quiet"
        small
        icon={ScrollText}
        title={`Logs of instance ${index}`}
        disabled={!hasOutput(instance)}
        onClick={() => navigate(links.service(service.ID, "logs", index))}
      />
      {mayChange && (
        <>
          <Button
            kind="quiet"
            small
            icon={SquareTerminal}
            title={`Terminal in instance ${index}`}
            disabled={!takesCommands(instance)}
            onClick={() => navigate(links.service(service.ID, "terminal", index))}
          />
          <Button
            kind="quiet"
            small
            icon={RotateCw}
            title={`Restart instance ${index}`}
            disabled={service.DesiredState !== desired.run}
            onClick={restart}
          />
        </>
      )}
    </span>
  );
}

export function InstanceTable({ service }: { service: LiveService }): ReactNode {
  const [text, setText] = useParam("q");
  const picked = usePickedIndex();
  const all = service.Status ?? [];
  const many = all.length > fewInstances;
  const found = text
    ? all.filter((each) => matches(text, `${service.Name}/${each.Index}`, each.HostName, stateOf(each), each.Condition))
    : all;
  const rows = many ? [...found.filter(isTroubled), ...found.filter((each) => !isTroubled(each))] : found;
  const why =
    all.length > 0
      ? "None matches the filter."
      : service.DesiredState === desired.stop
        ? "The service is stopped. They appear here when it starts."
        : service.Workers
          ? "Workers start when a job asks this group for an amount."
          : "It has none to run. Scale it to add some.";
  return (
    <Card
      title="Instances"
      flush
      actions={(many || text) && <SearchBox label="Filter instances" value={text} onChange={setText} />}
    >
      <Table
        label="Instances"
        rows={rows}
        rowKey={(each) => `${each.Index} ${each.HostID} ${each.Serial}`}
        marked={(each) => each.Index === picked}
        empty={
          <Empty icon={Layers} title="No instances">
            {why}
          </Empty>
        }
        columns={[
          {
            title: "Instance",
            sortBy: (each) => each.Index,
            cell: (each) => (
              <Link className="wrap" replace href={links.service(service.ID, undefined, each.Index)}>
                {service.Name}/{each.Index}
              </Link>
            ),
          },
          { title: "State", sortBy: stateOf, cell: (each) => <State instance={each} /> },
          {
            title: "Host",
            sortBy: (each) => each.HostName ?? "",
            cell: (each) =>
              each.HostID ? (
                <Link className="wrap" href={links.host(each.HostID)}>
                  {each.HostName}
                </Link>
              ) : (
                <Absent />
              ),
          },
          all.some((each) => each.Cards) && {
            title: "GPUs",
            cell: (each) => (each.Cards ? <span className="wrap">{describeGrant(each.Cards)}</span> : <Absent />),
          },
          all.some((each) => each.Checks) && { title: "Checks", cell: (each) => <Checks instance={each} /> },
          { title: "Started", sortBy: (each) => each.StartedAt ?? "", cell: (each) => <Ago at={each.StartedAt} /> },
          {
            title: "Restarts",
            align: "right",
            sortBy: (each) => each.Restarts ?? 0,
            cell: (each) => (
              <span title={each.LastExit && `Last exit: ${describeExit(each.LastExit)}`}>{count(each.Restarts ?? 0)}</span>
            ),
          },
          {
            title: "Cores",
            align: "right",
            sortBy: (each) => each.Used?.Millicores ?? -1,
            cell: (each) => (each.Used ? cores(each.Used.Millicores) : <Absent />),
          },
          {
            title: "Memory",
            align: "right",
            sortBy: (each) => each.Used?.Memory ?? -1,
            cell: (each) => (each.Used ? <span className="nowrap">{bytes(each.Used.Memory)}</span> : <Absent />),
          },
          { title: "", cell: (each) => <RowActions service={service} instance={each} /> },
        ]}
      />
    </Card>
  );
}
