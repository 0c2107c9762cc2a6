import { MapPin, ScrollText } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Instance, Problem } from "../../api/types";
import { capitalized, count, plural } from "../../format";
import { LinkButton } from "../../kit/Button";
import { Card, Facts } from "../../kit/Page";
import { toneIcons } from "../../kit/States";
import { conditionTones } from "../../kit/Status";
import { Ago, Prose } from "../../kit/Text";
import { links } from "../../links";
import { ProblemList } from "../../parts/ProblemList";
import { servicesOf } from "../apps/tree";
import {
  countSlots,
  describeExit,
  hasOutput,
  isTroubled,
  stateOf,
  usePickedIndex,
  type LiveBranch,
  type LiveService,
} from "./instances";
import { LastLines } from "./logs/LastLines";

/** One instance, which stands for all of its service's that fail or wait. */
interface Trouble {
  service: LiveService;
  instance: Instance;
  others: number;
}

function troubleOf(service: LiveService, picked?: number): Trouble[] {
  const troubled = (service.Status ?? []).filter(isTroubled);
  const instance =
    troubled.find((each) => each.Index === picked) ?? troubled.find((each) => each.Condition === "failing") ?? troubled[0];
  return instance ? [{ service, instance, others: countSlots(troubled) - 1 }] : [];
}

function problemOf({ service, instance, others }: Trouble): Problem {
  return {
    Subject: others > 0 ? `${service.Name}, ${plural(others + 1, "instance")}` : `${service.Name}/${instance.Index}`,
    Message: instance.Message ?? stateOf(instance),
    Level: instance.Condition === "failing" ? "error" : "warning",
    ServiceID: service.ID,
    Index: instance.Index,
  };
}

/** What is wrong in a branch: the worst with its evidence, and the rest as links. */
export function Troubles({ branch }: { branch: LiveBranch }): ReactNode {
  const picked = usePickedIndex();
  const below = branch.children.flatMap(servicesOf).flatMap((service) => troubleOf(service));
  const failingFirst = below.toSorted(
    (a, b) => Number(b.instance.Condition === "failing") - Number(a.instance.Condition === "failing"),
  );
  const [worst, ...rest] = [...troubleOf(branch.service, picked), ...failingFirst];
  const heldBack = servicesOf(branch).flatMap(({ ID, Name, HeldBack }): Problem[] =>
    HeldBack ? [{ Subject: Name, Message: HeldBack, Level: "error", ServiceID: ID === branch.service.ID ? undefined : ID }] : [],
  );
  const problems = [...heldBack, ...rest.map(problemOf)];
  return (
    <>
      {worst && <Diagnosis {...worst} />}
      {problems.length > 0 && (
        <Card flush>
          <ProblemList problems={problems} />
        </Card>
      )}
    </>
  );
}

function Diagnosis({ service, instance, others }: Trouble): ReactNode {
  const { Index: index, LastExit: exit } = instance;
  const tone = conditionTones[instance.Condition];
  const Icon = toneIcons[tone];
  const failed = Object.entries(instance.Checks ?? {}).filter(([, status]) => status === "failed" || status === "timeout");
  return (
    <section className="card diagnosis" data-tone={tone} aria-label="What is wrong">
      <header>
        <h2 className="wrap">
          <Icon className="toned" />
          <span>
            <Link href={links.service(service.ID, undefined, index)}>
              {service.Name}/{index}
            </Link>{" "}
            is {instance.Condition}
            {others > 0 && (
              <span className="muted">
                , and {count(others)} more {others === 1 ? "is" : "are"} unwell
              </span>
            )}
          </span>
        </h2>
        {instance.Condition === "waiting" ? (
          <LinkButton small icon={MapPin} href={links.service(service.ID, "placement", index)}>
            See what would help
          </LinkButton>
        ) : (
          <LinkButton small icon={ScrollText} href={links.service(service.ID, "logs", index)}>
            Logs
          </LinkButton>
        )}
      </header>
      <div className="card-body stack">
        <p>
          <Prose text={capitalized(instance.Message ?? `it is ${stateOf(instance)}`)} />
        </p>
        {instance.HostID && (
          <Facts
            facts={[
              ["State", stateOf(instance)],
              ["Host", <Link href={links.host(instance.HostID)}>{instance.HostName}</Link>],
              [
                "Failing checks",
                failed.map(([name, status]) => (status === "timeout" ? `${name} (timed out)` : name)).join(", "),
              ],
              [
                "Last exit",
                exit && (
                  <>
                    {describeExit(exit)}, <Ago at={exit.At} />
                  </>
                ),
              ],
              ["Restarts", instance.Restarts],
            ]}
          />
        )}
        {hasOutput(instance) && <LastLines service={service} instance={instance} />}
      </div>
    </section>
  );
}
