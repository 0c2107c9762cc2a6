import type { ReactNode } from "react";
import type { Schemas } from "../../../api/types";
import { bytes, count, duration, plural } from "../../../format";
import { Card, Facts } from "../../../kit/Page";
import { Ago } from "../../../kit/Text";
import { describeRequest } from "../../../parts/gpus";

type Service = Schemas["Service"];
type Pair = [string, string];

const joined = (...parts: (string | false | 0 | undefined)[]): string => parts.filter(Boolean).join(", ");

function describeCheck(check: Schemas["HealthCheck"]): string {
  const probe = check.HTTP
    ? `GET ${check.HTTP}`
    : check.TCP
      ? `connect to ${check.TCP}`
      : (check.Exec?.join(" ") ?? check.Script);
  return joined(
    probe,
    check.Interval && `every ${check.Interval} s`,
    check.KillCountLimit && `restart after ${plural(check.KillCountLimit, "failure")}`,
  );
}

function describeUpdates({ BatchSize, Order, Canary, DeadlineSeconds, AutoRevert }: Schemas["UpdatePolicy"]): string {
  return joined(
    `${count(BatchSize || 1)} at a time`,
    Order,
    Canary && plural(Canary, "canary", "canaries"),
    DeadlineSeconds && `deadline ${duration(DeadlineSeconds * 1000)}`,
    AutoRevert === false ? "not undone on failure" : "undone on failure",
  );
}

function describeGang({ Min, TimeoutSeconds, Topology, PreferTopology }: Schemas["Gang"]): string {
  return joined(
    Min ? `at least ${count(Min)} at once` : "all at once",
    Topology && `in one ${Topology}`,
    PreferTopology && `in one ${PreferTopology} if they fit`,
    TimeoutSeconds && `timeout ${duration(TimeoutSeconds * 1000)}`,
  );
}

function describeWorkers({ Capacity, Max, IdleSeconds }: Schemas["DomainWorkerGroup"]): string {
  return joined(
    `at most ${count(Max)}`,
    `each offers ${count(Capacity)}`,
    IdleSeconds && `stopped after ${duration(IdleSeconds * 1000)} idle`,
  );
}

function listsOf(service: Service): [string, Pair[]][] {
  const variable = (text: string): Pair => [text.split("=", 1)[0] ?? "", text.slice(text.indexOf("=") + 1)];
  return [
    ["Environment", (service.Environment ?? []).map(variable)],
    [
      "Context",
      Object.entries(service.Context ?? {}).map(([name, value]) => [
        name,
        typeof value === "string" ? value : JSON.stringify(value),
      ]),
    ],
    ["Health checks", Object.entries(service.HealthChecks ?? {}).map(([name, check]) => [name, describeCheck(check)])],
    [
      "Endpoints",
      (service.Endpoints ?? []).map((each) => [
        each.Name,
        joined(
          `${each.Purpose} ${each.ApplicationTemplate ?? each.Application ?? ""}`,
          each.PortNumber && `port ${each.PortNumber}`,
        ),
      ]),
    ],
    [
      "Volumes",
      (service.Volumes ?? []).map((each) => [
        each.ResourcePath,
        joined(each.ContainerPath, each.Type, each.ReadOnly && "read-only"),
      ]),
    ],
    ["Secrets", (service.Secrets ?? []).map((each) => [each.Name, joined(each.Variable && `$${each.Variable}`, each.File)])],
    ["Prereqs", (service.Prereqs ?? []).map((each) => [each.Name, each.Script])],
    ["Actions", Object.entries(service.Actions ?? {})],
    ["Log files", (service.LogConfigs ?? []).map((each) => [each.Path, each.Type ?? ""])],
  ];
}

function factsOf(service: Service): [string, ReactNode][] {
  const { Min: least, Max: most } = service.InstanceLimits;
  const runs = Boolean(service.ImageID || service.Startup);
  const instances = service.EveryHost
    ? "One on every host"
    : `${count(service.Instances)}${most ? ` (${least} to ${most})` : least ? ` (at least ${least})` : ""}`;
  return [
    ["Runs as", service.ImageID ? "A container" : runs ? "A process" : "A group of services"],
    ["Instances", runs && !service.Workers && instances],
    ["Workers", service.Workers && describeWorkers(service.Workers)],
    ["CPU request", service.CPUCommitment && `${service.CPUCommitment} ${service.CPUCommitment === 1 ? "core" : "cores"}`],
    ["Memory request", service.RAMCommitment],
    ["Memory limit", service.MemoryLimit && bytes(service.MemoryLimit)],
    ["GPUs", service.GPU && describeRequest(service.GPU)],
    ["Best effort", service.BestEffort && "Yes: the first to go under pressure"],
    ["Priority", service.Priority],
    ["Kept through evictions", service.MinAvailable && plural(service.MinAvailable, "instance")],
    ["User", service.RunAs],
    ["Privileged", service.Privileged && "Yes"],
    ["Launch", service.Launch === "manual" ? "By hand" : "With its parent"],
    ["Depends on", service.DependsOn?.join(", ")],
    ["Host policy", service.HostPolicy],
    ["Constraints", service.Constraints?.join(", ")],
    ["Tolerates", service.Tolerations?.join(", ")],
    ["Least CPU class", service.CPUClass],
    ["Gang", service.Gang && describeGang(service.Gang)],
    ["Shares hosts with the group", service.Colocate],
    ["Kept apart from the group", service.Apart],
    ["Spread over", service.Spread],
    ["If its host is cut off", service.OnDisconnect],
    ["Updates", runs && describeUpdates(service.Update ?? {})],
    ["Snapshots", service.SnapshotPolicy?.Schedule],
    ["Changed", <Ago at={service.UpdatedAt} />],
  ];
}

function Pairs({ pairs }: { pairs: Pair[] }): ReactNode {
  return (
    <dl className="pairs">
      {pairs.map(([name, value], i) => (
        <div key={i}>
          <dt className="wrap">{name}</dt>
          <dd className="wrap mono">{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Summary({ service, actions }: { service: Service; actions: ReactNode }): ReactNode {
  const command = service.Startup || [...(service.Entrypoint ?? []), ...(service.Args ?? [])].join(" ");
  const program: Pair[] = [
    ["Image", service.ImageID ?? ""],
    ["Pinned to", service.ImagePin?.EngineID ?? service.ImagePin?.ID ?? ""],
    ["Command", command],
    ["Directory", service.WorkingDir ?? ""],
  ];
  const lists: [string, Pair[]][] = [["Program", program.filter(([, value]) => value)], ...listsOf(service)];
  return (
    <>
      <Card title="Settings" actions={actions}>
        <div className="stack service-facts">
          {service.Description && <p className="wrap">{service.Description}</p>}
          <Facts facts={factsOf(service)} />
        </div>
      </Card>
      <div className="setting-lists">
        {lists.map(
          ([title, pairs]) =>
            pairs.length > 0 && (
              <Card key={title} title={title} flush>
                <Pairs pairs={pairs} />
              </Card>
            ),
        )}
      </div>
      {Object.entries(service.ConfigFiles ?? {}).map(([key, file]) => (
        <Card
          key={key}
          title={file.Filename}
          flush
          actions={<span className="muted small">{joined("Config file", file.Owner, file.Permissions)}</span>}
        >
          <pre className="file-content" tabIndex={0}>
            {file.Content}
          </pre>
        </Card>
      ))}
    </>
  );
}
