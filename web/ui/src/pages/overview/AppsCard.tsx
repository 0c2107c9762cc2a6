import { Boxes, Rocket } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useRead } from "../../api/client";
import { useMay } from "../../api/rights";
import type { ServiceSummary, Tally } from "../../api/types";
import { count } from "../../format";
import { LinkButton } from "../../kit/Button";
import { Card } from "../../kit/Page";
import { Empty, Loaded } from "../../kit/States";
import { addTallies, Dot, TallyBar, tallyTone } from "../../kit/Status";
import { links } from "../../links";
import { holdsOnlyJobs } from "../apps/standing";

const maxApps = 6;

/** Each application with all its instances, the unwell first. The services come in tree order. */
function appsOf(services: ServiceSummary[]): { root: ServiceSummary; tally: Tally }[] {
  const apps: { root: ServiceSummary; tally: Tally }[] = [];
  for (const service of services.filter((each) => !holdsOnlyJobs(each))) {
    const app = apps.at(-1);
    if (app && service.Path.startsWith(`${app.root.Path}/`)) app.tally = addTallies(app.tally, service.Tally);
    else apps.push({ root: service, tally: service.Tally });
  }
  return apps.sort((a, b) => (b.tally.Failing ?? 0) - (a.tally.Failing ?? 0) || (b.tally.Waiting ?? 0) - (a.tally.Waiting ?? 0));
}

export function AppsCard(): ReactNode {
  const read = useRead("get", "/services", {}, { select: appsOf });
  const deploy = useMay("operator") && (
    <LinkButton icon={Rocket} href={links.deploy()}>
      Deploy an application
    </LinkButton>
  );
  const all = (read.data?.length ?? 0) > maxApps && (
    <LinkButton small href={links.apps}>
      All {count(read.data?.length ?? 0)}
    </LinkButton>
  );
  return (
    <Card title="Applications" actions={all} flush>
      <Loaded read={read}>
        {(apps) =>
          apps.length === 0 ? (
            <Empty icon={Boxes} title="No applications yet" next={deploy}>
              An application is a template or a Compose file that was deployed to a pool.
            </Empty>
          ) : (
            <ul className="app-lines">
              {apps.slice(0, maxApps).map(({ root, tally }) => (
                <li key={root.ID}>
                  <Dot tone={tallyTone(tally)} />
                  <Link className="wrap" href={links.service(root.ID)}>
                    {root.Path}
                  </Link>
                  <TallyBar tally={tally} />
                </li>
              ))}
            </ul>
          )
        }
      </Loaded>
    </Card>
  );
}
