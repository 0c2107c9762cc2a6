import { CircleCheck } from "lucide-react";
import { useState, type ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/client";
import type { Schemas } from "../../api/types";
import { capitalized, plural } from "../../format";
import { LinkButton } from "../../kit/Button";
import { Card, Page } from "../../kit/Page";
import { Empty, Loaded, Notice } from "../../kit/States";
import { Badge } from "../../kit/Status";
import { More } from "../../kit/Table";
import { Prose, Sentences } from "../../kit/Text";
import { links } from "../../links";

/** Finding remedies costs the master a plan each, so only the first cards ask for them. */
const cardsWithRemedies = 3;

export function WaitingPage(): ReactNode {
  const [shown, setShown] = useState(20);
  return (
    <Page title="Waiting" about="Instances that should run but cannot yet, and why.">
      <Loaded read={useRead("get", "/waiting")}>
        {(all) =>
          all.length === 0 ? (
            <Card flush>
              <Empty icon={CircleCheck} title="Nothing is waiting">
                Every instance has a host. One that does not fit anywhere would be listed here, with what would let it in.
              </Empty>
            </Card>
          ) : (
            <>
              {all.slice(0, shown).map((waiting, i) => (
                <WaitingCard
                  key={waiting.ServiceID + waiting.Reason}
                  waiting={waiting}
                  withRemedies={!!waiting.Stuck && i < cardsWithRemedies}
                />
              ))}
              <More shown={shown} total={all.length} onMore={() => setShown(shown * 3)} />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}

function WaitingCard({ waiting, withRemedies }: { waiting: Schemas["Waiting"]; withRemedies: boolean }): ReactNode {
  const why = useRead("get", "/services/{id}/why", { params: { path: { id: waiting.ServiceID } } }, { enabled: withRemedies });
  const remedies = why.data?.Remedies ?? [];
  return (
    <Card
      title={
        <span className="row">
          <Link href={links.service(waiting.ServiceID)}>{waiting.Path}</Link>
          <Badge tone={waiting.Stuck ? "warn" : "busy"}>{plural(waiting.Count, "instance")}</Badge>
        </span>
      }
      actions={
        <>
          <LinkButton small href={links.pool(waiting.PoolID)}>
            Its pool
          </LinkButton>
          <LinkButton small href={links.service(waiting.ServiceID, "placement")}>
            Host by host
          </LinkButton>
        </>
      }
    >
      <div className="stack">
        <p>
          <Prose text={capitalized(waiting.Reason)} />
        </p>
        {remedies.length > 0 && (
          <Notice tone="busy">
            <strong>Any one of these would let it in</strong>
            <Sentences texts={remedies} />
          </Notice>
        )}
      </div>
    </Card>
  );
}
